//go:build slow

package catalog

import (
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAThousandWatchersFromOneAddress(t *testing.T) {
	t.Parallel()
	const watchers = 1000
	a := StartDev(t, WithoutWork)
	Must(t, a.Put("/v1/kv/key/first", "").Err)
	index := a.Get("/v1/kv/key/first").Index()
	var (
		asked, served atomic.Int64
		all           sync.WaitGroup
	)
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { asked.Add(1) }})
	for i := range watchers {
		all.Go(func() {
			r := Fetch(ctx, http.MethodGet, fmt.Sprintf("http://%s/v1/kv/key/%d?raw&index=%d", a.HTTPAddr(), i%100, index), "", nil)
			if r.Body == "new" {
				served.Add(1)
			}
		})
	}
	Eventually(t, "all to be waiting", func() error { return Equal(asked.Load(), watchers) })
	for i := range 100 {
		Must(t, a.Put(fmt.Sprint("/v1/kv/key/", i), "new").Err)
	}
	all.Wait()
	Must(t, Equal(served.Load(), watchers))
}
