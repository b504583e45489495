package checkpoint

// These limits are well above what the largest published models need.
const (
	maxFolderEntries   = 100_000
	maxShards          = 10_000
	maxHeadersBytes    = 200 << 20 // of all the shards that are read
	maxCompanions      = 1000
	maxCompanionsBytes = 200 << 20
)

// A textLimit bounds one file of text.
type textLimit struct {
	bytes  int64
	values int // if it is JSON
}

var (
	configLimit = textLimit{bytes: 16 << 20, values: 500_000}
	indexLimit  = textLimit{bytes: 64 << 20, values: 1_000_000}
	otherLimit  = textLimit{bytes: 64 << 20, values: 8_000_000} // the largest is a tokenizer.json
)
