// Package nn has the pieces around a linear attention operator, for programs that bring their own
// model code: [Linear], [Conv], [RMSNorm], [Rotary], the activations and the gate products, each
// with its gradient. A [Checkpoint] reads their weights. Package layer puts them together for
// well-known models.
//
// # Conventions
//
// Everything here runs on float32 matrices with a row for each token. Any view can be an argument,
// and is fastest if its rows are contiguous. Destinations come first. Each must share no memory
// with another argument, except where it may be an input itself.
//
// A call runs on up to workers goroutines, where 0 means as many as pay. No result's bits depend on
// them, and those of a row do not depend on the other sequences. On one worker a warm call
// allocates nothing.
//
// Every argument is checked before anything is written, and errors wrap those of packages gla and
// pool. The constructors copy their weights, and any number of goroutines may then use what they
// return.
//
// # Training
//
// A backward pass takes dy, the gradient of the result, and the inputs of the forward pass, which
// the caller keeps. It sets the gradients of those inputs. It adds those of the weights to their
// destinations, so that batches can accumulate. Pass nil for a gradient that is not wanted.
//
// The caller also keeps the weights that an optimiser changes, and hands them to the piece again
// after each step, as with [Linear.SetWeights]. That must not run beside another call on the piece.
package nn
