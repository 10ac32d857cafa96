package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

const (
	maxRedirects   = 10
	maxHeaderBytes = 64 << 10
)

// Redirects says which redirects an HTTP probe follows.
type Redirects int

// The zero value stays within the host and port, since another's health is not this one's.
const (
	SameHost Redirects = iota
	AnyHost
	NoRedirects
)

// HTTP passes if URL gives 2xx, and warns at 429.
type HTTP struct {
	URL string
	// Method is GET if it is empty.
	Method    string
	Header    map[string][]string
	Body      string
	TLS       *tls.Config
	Redirects Redirects
	// HidePath keeps the URL's path out of the result, as its query always is. More people may read that than the check.
	HidePath bool
	Dial     Dialer
}

// client uses no proxy and keeps no connection, so each try shows that the service itself accepts one.
func (p HTTP) client() *http.Client {
	return &http.Client{
		Transport: &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes, TLSClientConfig: p.TLS, DialContext: p.Dial},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if p.Redirects == NoRedirects || len(via) > maxRedirects || p.Redirects == SameHost && next.URL.Host != via[0].URL.Host {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// Try implements Probe.
func (p HTTP) Try(ctx context.Context) Result {
	method := cmp.Or(p.Method, http.MethodGet)
	req, err := http.NewRequestWithContext(ctx, method, p.URL, strings.NewReader(p.Body))
	if err != nil {
		return failure("HTTP "+method, err)
	}
	action := "HTTP " + method + " " + p.shown(req.URL)
	for name, values := range p.Header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	req.Host = req.Header.Get("Host")
	req.Header.Set("User-Agent", cmp.Or(req.UserAgent(), "muster health check"))
	req.Header.Set("Accept", cmp.Or(req.Header.Get("Accept"), "text/plain, text/*, */*"))
	resp, err := p.client().Do(req)
	if err != nil {
		return failure(action, err)
	}
	defer resp.Body.Close()
	result := newResult(healthOf(resp.StatusCode), action, resp.Status)
	body, _ := io.ReadAll(io.LimitReader(resp.Body, structs.MaxCheckOutputBytes)) // the status alone decides
	result.Detail = structs.TrimOutput(string(body))
	return result
}

func (p HTTP) shown(u *url.URL) string {
	shown := url.URL{Scheme: u.Scheme, Host: u.Host}
	if !p.HidePath {
		shown.Path = u.Path
	}
	return shown.String()
}

func healthOf(status int) structs.Health {
	switch {
	case status/100 == 2:
		return structs.Passing
	case status == http.StatusTooManyRequests:
		return structs.Warning
	}
	return structs.Critical
}
