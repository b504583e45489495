package openai

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// A digest stands for a secret. All have one length, so comparing two shows nothing about either's length.
type digest [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

// A guard decides who may use the server.
type guard struct {
	keys    []digest
	origins *http.CrossOriginProtection
}

func newGuard(keys []string) (guard, error) {
	g := guard{origins: http.NewCrossOriginProtection()}
	isUnfit := func(r rune) bool { return r <= ' ' || r > '~' }
	for i, key := range keys {
		if key == "" || strings.ContainsFunc(key, isUnfit) {
			return guard{}, fmt.Errorf("API key %d is empty, or has a space or a character outside ASCII", i+1)
		}
		g.keys = append(g.keys, digestOf(key))
	}
	return g, nil
}

// checkSource refuses web pages of other origins and, if there are no keys, other machines.
//
// A page may still send a GET, which changes nothing. No response has CORS headers, so the page cannot read it.
func (g guard) checkSource(r *http.Request) error {
	if g.origins.Check(r) != nil {
		return refusal(http.StatusForbidden, "forbidden_origin", "a web page of another origin may not use this server")
	}
	if len(g.keys) > 0 {
		return nil
	}
	// A page whose own name resolves to loopback is of the same origin. Only that name gives it away.
	if !namesLoopback(r.Host) {
		return refusal(http.StatusForbidden, "forbidden_host",
			"a server without an API key must be called localhost, or by a loopback address")
	}
	peer, err := netip.ParseAddrPort(r.RemoteAddr) // The peer of a Unix socket has no address, and is local.
	if err == nil && !peer.Addr().IsLoopback() {
		return refusal(http.StatusForbidden, "forbidden_address", "a server without an API key serves only loopback")
	}
	return nil
}

func namesLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

// checkKey takes a time that shows neither which key matched, nor how much of one.
func (g guard) checkKey(r *http.Request) error {
	given := keyOf(r)
	var matches int
	for _, key := range g.keys {
		matches += subtle.ConstantTimeCompare(given[:], key[:])
	}
	if matches == 0 && len(g.keys) > 0 {
		return refusal(http.StatusUnauthorized, "invalid_api_key",
			`the API key is wrong or missing; send it as "Authorization: Bearer KEY"`)
	}
	return nil
}

// keyOf returns the digest of a request's bearer token, or else of its whole Authorization header.
func keyOf(r *http.Request) digest {
	header := r.Header.Get("Authorization")
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return digestOf(" " + header) // No key starts with a space.
	}
	return digestOf(strings.TrimSpace(token))
}

// cacheOf names the part of the cache that a request may use. Sharing one would let a client find out, from
// cached_tokens or from the time to the first token, what another has sent.
func cacheOf(r *http.Request, salt string) string {
	key, salted := keyOf(r), digestOf(salt)
	return string(key[:]) + string(salted[:])
}
