// Package neural has the arithmetic of the pieces around an operator. It checks nothing: packages
// nn and decay check a caller's arguments, and a model's blocks are right by construction.
//
// A piece is made for one instruction set, and any number of goroutines may then use it. Its
// arguments are views with a row for each token; [simd.AsView] makes one of a [simd.Mat]. The
// pieces that treat each row alone are kernels for package rowwise, which runs them.
//
// A backward pass takes the inputs of the forward pass, and computes again what it needs of that.
// It sets the gradients of the inputs, and adds to those of the weights. A vector's gradient is a
// view of one row, and an absent view stands for a gradient that is not wanted. A method that sets
// weights must not run beside a call that uses them.
//
// A call runs on up to so many workers, where 0 means as many as pay. The bits of a result do not
// depend on them, and on one worker a warm call allocates nothing.
package neural
