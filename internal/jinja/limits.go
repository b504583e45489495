package jinja

// These limits keep any template within a second and 256 MB. docs/chats.md states them too.
const (
	maxSourceBytes = 1 << 20
	maxTokens      = 200_000 // words and symbols in the source
	maxNesting     = 100     // of tags and brackets in the source
	maxNameBytes   = 256     // of one name in the source
	maxVariables   = 1000    // that one body sets
	maxDepth       = 2000    // of the statements, expressions and values that are being worked on at once
	maxMemory      = 96 << 20
	maxRange       = 100_000 // as in Jinja's sandbox
)

// The limit on operations grows with the input, so that a runaway template is refused at once in a short chat.
const (
	baseOperations    = 2_000_000
	operationsPerByte = 4
	maxOperations     = 10_000_000
)

// An operation takes about as long as evaluating one name. These say what other work counts as.
const (
	bytesPerScan     = 16  // bytes that one operation searches, compares or copies
	bytesPerCount    = 8   // bytes whose characters one operation counts
	bytesPerRewrite  = 2   // bytes that one operation escapes or maps
	itemsPerCopy     = 4   // places of a list or a scope that one operation copies or clears
	floatConversion  = 600 // operations, since the worst floats are slow to parse, round or divide
	callOperations   = 4   // for the arguments of a filter, a test, a method or a macro
	scopeOperations  = 6   // for a round of a loop, or another run of a body
	needleBytesPerOp = 256 // a search slows down by its whole length for each so many bytes that it looks for
)

// These are upper estimates of the memory that things take, in bytes.
const (
	slotBytes   = 16  // a place for a value that exists already
	valueBytes  = 96  // a place with a new value in it, apart from a text's bytes
	objectBytes = 256 // an entry of a dict, or a macro, a loop or a generator
	spanBytes   = 48
)

// A budget counts what a template has used. Every loop and every allocation whose size a template can choose
// is counted before it happens. Memory is never given back, so the count bounds what is alive.
type budget struct {
	allowed    int64 // operations
	operations int64
	memory     int64
	depth      int
}

func newBudget(inputBytes int64) budget {
	return budget{allowed: min(baseOperations+operationsPerByte*inputBytes, maxOperations)}
}

func (b *budget) spend(operations int) {
	b.operations += int64(operations)
	if b.operations > b.allowed {
		fail("the template takes more than the limit of %d operations", b.allowed)
	}
}

func (b *budget) spendScan(bytes int) {
	b.spend(1 + bytes/bytesPerScan)
}

func (b *budget) spendRewrite(bytes int) {
	b.spend(1 + bytes/bytesPerRewrite)
}

// spendSearch allows for the worst case of strings.Index, which a long needle can make quadratic.
func (b *budget) spendSearch(haystack, needle string) {
	scans := int64(1 + len(needle)/needleBytesPerOp)
	b.spend(int(min(scans*int64(1+len(haystack)/bytesPerScan), maxOperations+1)))
}

// reserve counts the memory of count things of the given size.
func (b *budget) reserve(count int64, size int) {
	b.memory += min(count, maxMemory+1) * int64(size)
	if b.memory > maxMemory {
		fail("the template takes more than the limit of %d MiB of memory", maxMemory>>20)
	}
}

// descend counts an operation that can recurse. A call of ascend follows it.
func (b *budget) descend() {
	b.spend(1)
	b.depth++
	if b.depth > maxDepth {
		fail("calls or values are nested more deeply than the limit of %d", maxDepth)
	}
}

func (b *budget) ascend() {
	b.depth--
}

func checkNesting(levels int) {
	if levels > maxNesting {
		fail("the source is nested more deeply than the limit of %d", maxNesting)
	}
}
