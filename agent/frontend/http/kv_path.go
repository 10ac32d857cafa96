package httpapi

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const kvPath = "/v1/kv/"

// exactKeys lets a path with "//", "." or ".." in it name a key that has them, which a transaction
// can write. Without such a key the path is redirected to its clean form, as on any other route.
func (s *Server) exactKeys(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		escaped := r.URL.EscapedPath()
		if strings.HasPrefix(escaped, kvPath) && path.Clean(escaped) != strings.TrimSuffix(escaped, "/") {
			key := r.URL.Path[len(kvPath):]
			if exists, err := s.hasKey(r, key); err != nil {
				fail(w, err)
				return
			} else if exists {
				r.URL.RawPath = kvPath + strings.ReplaceAll(url.PathEscape(key), ".", "%2E")
			}
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) hasKey(r *http.Request, key string) (bool, error) {
	query, _ := parseQuery(r.URL.RawQuery) // the route refuses a bad one
	q := &wire.KVQuery{Key: key, Prefix: query.Has("recurse") || query.Has("keys"), KeysOnly: true}
	if q.Prefix && key == "/" { // the root, as clients often write it
		return false, nil
	}
	opts := rpc.Options{}
	if r.Method == http.MethodGet && query.Has("stale") {
		opts.Consistency = rpc.Stale
	}
	found, _, err := rpc.KVRead.Call(rpc.WithCredential(r.Context(), s.credentialOf(r, query)), s.Client, q, opts)
	if structs.CodeOf(err) == structs.Denied {
		return false, nil
	}
	return len(found) > 0, err
}
