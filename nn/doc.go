// Package nn has the pieces around a linear attention operator, for engines that bring
// their own model code: [Linear], [Conv], [RMSNorm], the activations, and a [Checkpoint]
// to read weights from. Package layer puts them together for well-known models.
//
// # Conventions
//
// Everything here runs forward only, on float32 matrices with a row for each token. Any
// view can be an argument, and is fastest if its rows are contiguous. The destination
// comes first, and must share no memory with another argument, except where it may be
// an input itself.
//
// A call runs on up to workers goroutines, where 0 means as many as pay. The bits of a
// row's result depend neither on them nor on the other sequences. On one worker a warm
// call allocates nothing.
//
// Every argument is checked before anything is written, and errors wrap those of
// packages gla and pool. The constructors copy their weights, and any number of
// goroutines may then use what they return.
package nn
