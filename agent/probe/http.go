package probe

import (
	"context"
	"io"
	"net/http"

	"github.com/muster-cluster/muster/structs"
)

const (
	maxRedirects   = 10
	maxHeaderBytes = 64 << 10
)

// client uses no proxy and keeps no connection, so each try shows that the service itself accepts one.
var client = &http.Client{
	Transport: &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes},
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || next.URL.Host != via[0].URL.Host {
			return http.ErrUseLastResponse
		}
		return nil
	},
}

// HTTP passes if a GET of URL gives 2xx, and warns at 429. It follows redirects
// only within the same host and port, since another's health is not this one's.
type HTTP struct {
	URL string
}

// Try implements Probe.
func (p HTTP) Try(ctx context.Context) Result {
	action := "HTTP GET " + p.URL
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL, nil)
	if err != nil {
		return failure(action, err)
	}
	req.Header.Set("User-Agent", "muster health check")
	resp, err := client.Do(req)
	if err != nil {
		return failure(action, err)
	}
	defer resp.Body.Close()
	result := newResult(healthOf(resp.StatusCode), action, resp.Status)
	body, _ := io.ReadAll(io.LimitReader(resp.Body, structs.MaxCheckOutputBytes)) // the status alone decides
	result.Detail = structs.TrimOutput(string(body))
	return result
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
