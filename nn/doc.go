// Package nn has the pieces around a linear or softmax attention operator, for programs that bring
// their own model code: [Linear], [Conv], [RMSNorm], [Rotary], activations such as [SiLU], and gated
// products such as [SiLUGate], each with its gradient. A [Checkpoint] reads their weights. For
// well-known models, package layer puts the pieces together into one token mixer, and packages model
// and train into a whole language model.
//
// # Conventions
//
// Everything here runs on float32 matrices with a row for each token. Any view can be an argument,
// and is fastest if its rows are contiguous. Destinations come first. Each must share no memory
// with another argument, except where a function says that it may be an input itself.
//
// A call runs on up to workers goroutines. 0 means GOMAXPROCS, or fewer if the call is too small to
// gain from them. No result's bits depend on the workers, and those of a row do not depend on the
// other sequences. Once earlier calls have made its scratch, a call on one worker allocates nothing.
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
// after each update, as with [Linear.SetWeights]. That must not run beside another call on the piece.
package nn
