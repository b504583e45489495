package engine

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/linattn/linattn/model"
)

// A salt is the digest of a request's Salt.
type salt [sha256.Size]byte

// A cache has the states after some prefixes. Those of each salt lie in a radix tree of token ids.
type cache struct {
	roots   map[salt]*node
	entries []*node // those that have a snapshot
	bytes   int64   // of the trees, without the snapshots

	// clock counts the requests that have started. Unlike the time, that does not age an idle server's cache.
	clock int64
}

// A node stands for the tokens on the path from its root. One that is neither a root nor an entry has
// at least two children.
type node struct {
	salt     salt
	parent   *node
	children map[int]*node // by their first tokens
	edge     []int         // the tokens that follow the parent's
	length   int           // of the whole path

	snapshot *model.Snapshot // or nil
	lastUse  int64           // by the cache's clock
}

// mostEntries bounds the time of an eviction, which looks at every entry.
const mostEntries = 4096

const idBytes = 8

// entryBytes bounds what an entry of some length takes beside its states and its tokens: two nodes, the headers
// of its tensors, and the list of its pages.
func entryBytes(length int) int64 { return 4096 + int64(length)/8 }

// A match is what the cache has of some tokens.
type match struct {
	entry  *node // the longest prefix that has a snapshot, or nil
	cached int   // its length
	shared int   // how many of the tokens some entry starts with
}

func (c *cache) find(salt salt, tokens []int) (m match) {
	for n := c.roots[salt]; n != nil; n = n.children[tokens[m.shared]] {
		m.shared += commonLength(n.edge, tokens[m.shared:])
		if m.shared < n.length {
			break
		}
		if n.snapshot != nil {
			m.entry, m.cached = n, n.length
		}
		if m.shared == len(tokens) {
			break
		}
	}
	return m
}

// commonLength returns how many tokens a and b start with alike.
func commonLength(a, b []int) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// insert adds the state after some tokens, which have no entry yet.
func (c *cache) insert(salt salt, tokens []int, snapshot *model.Snapshot) {
	n := c.roots[salt]
	if n == nil {
		n = &node{salt: salt, children: map[int]*node{}}
		c.roots[salt] = n
	}
	for n.length < len(tokens) {
		n = c.descend(n, tokens[n.length:])
	}
	n.snapshot = snapshot
	n.lastUse = c.clock
	c.entries = append(c.entries, n)
	c.bytes += entryBytes(n.length)
}

// descend returns the child that some tokens lead to or through. It makes one if there is none.
func (c *cache) descend(n *node, tokens []int) *node {
	child := n.children[tokens[0]]
	if child == nil {
		c.bytes += idBytes * int64(len(tokens))
		return n.addChild(tokens)
	}
	shared := commonLength(child.edge, tokens)
	if shared == len(child.edge) {
		return child
	}
	fork := n.addChild(tokens[:shared])
	fork.adopt(child, slices.Clone(child.edge[shared:]))
	return fork
}

func (n *node) addChild(edge []int) *node {
	child := &node{children: map[int]*node{}, length: n.length + len(edge)}
	n.adopt(child, slices.Clone(edge))
	return child
}

// adopt puts a child in the place of any that starts with the same token.
func (n *node) adopt(child *node, edge []int) {
	child.parent = n
	child.edge = edge
	n.children[edge[0]] = child
}

// evict frees the entry that is worth the least.
func (c *cache) evict() {
	n := slices.MinFunc(c.entries, func(a, b *node) int { return cmp.Compare(c.worth(a), c.worth(b)) })
	c.entries = slices.DeleteFunc(c.entries, func(entry *node) bool { return entry == n })
	c.bytes -= entryBytes(n.length)
	n.snapshot.Free()
	n.snapshot = nil
	c.prune(n)
}

// worth returns the tokens that an entry saves for each byte, times a guess at how often it will be used.
// Without the entry, a request would start from the one above it.
func (c *cache) worth(n *node) float64 {
	above := n.parent
	for above.snapshot == nil && above.parent != nil {
		above = above.parent
	}
	saved := n.length - above.length
	bytes := n.snapshot.Bytes() + entryBytes(n.length)
	age := c.clock - n.lastUse + 1
	return float64(saved) / float64(bytes) / float64(age)
}

// prune takes a node out of its tree, unless it is an entry or paths part there.
func (c *cache) prune(n *node) {
	switch {
	case n.snapshot != nil || len(n.children) > 1:
	case n.parent == nil:
		if len(n.children) == 0 {
			delete(c.roots, n.salt)
		}
	case len(n.children) == 0:
		delete(n.parent.children, n.edge[0])
		c.bytes -= idBytes * int64(len(n.edge))
		c.prune(n.parent)
	default:
		for _, only := range n.children {
			n.parent.adopt(only, slices.Concat(n.edge, only.edge))
		}
	}
}
