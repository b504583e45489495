// Package checkpoint reads and saves a folder in the format of transformers, and stores a slot of states.
//
// [Load] opens a folder as a [Source]: its [Config], its [Tensors] and its other files, all of one
// version. [Weights] reads the tensors for a model: it checks their shapes, keeps account of the ones
// that were used, and gives them an identity. [WriteSlot] and [ReadSlot] store a request's states under
// that identity. [Companions] keeps the other files, and saves them with new weights.
//
// A GGUF file opens as a Source too, with the config and the tensors that it was converted from.
//
// A folder may come from anyone, so limits.go bounds all that is read, and no error has a control character.
package checkpoint
