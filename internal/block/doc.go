// Package block has the blocks that models are made of, each written once for serving and for training.
//
// A block has two halves. Its settings load it, by asking a graph.Loader for its weights and its states.
// The loaded block then computes its result as a few operations on a graph.Pass.
//
// A [Model] is a list of blocks that take a stream of tokens from the embedding to the head. Package family
// reads the settings from a config, and puts each [Layer] together.
package block
