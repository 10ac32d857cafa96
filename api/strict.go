package api

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Strict returns a client that fails with the code Denied where c would return a list
// with the entries left out that the token may not read. The two share their connections.
func (c *Client) Strict() *Client {
	strict := &Client{base: c.base, http: new(*c.http), header: c.header.Clone()}
	strict.http.Transport = refuseFiltered{c.http.Transport}
	// Only a caller with a token is told of filtering, and this one has the rights of none.
	strict.header.Set("X-Consul-Token", cmp.Or(c.header.Get("X-Consul-Token"), structs.AnonymousSecret))
	return strict
}

type refuseFiltered struct{ http.RoundTripper }

func (t refuseFiltered) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err == nil && resp.Header.Get("X-Consul-Results-Filtered-By-ACLs") == "true" {
		resp.Body.Close()
		resp.StatusCode = http.StatusForbidden
		resp.Header.Set("X-Muster-Error", string(Denied))
		resp.Body = io.NopCloser(strings.NewReader("Permission denied: the token may not read all of " + req.URL.Path + "; give it the rights that it lacks"))
	}
	return resp, err
}
