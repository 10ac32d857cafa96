package access

import (
	"cmp"
	"net/http"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestUIIsServedWithoutATokenUnderAStrictPolicy(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)))
	dev.Header.Del("X-Consul-Token")

	page := dev.Get("/")
	Must(t, cmp.Or(page.Err, Contains(page.Body, `src="app.js"`), Contains(page.Header.Get("Content-Type"), "text/html")))
	Must(t, Contains(page.Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"))
	script := dev.Get("/ui/app.js")
	Must(t, cmp.Or(script.Err, Contains(script.Body, "Preact", "The MIT License"), Equal(script.Header.Get("X-Content-Type-Options"), "nosniff")))
	Must(t, Equal(dev.Get("/ui/app.js", "If-None-Match: "+script.Header.Get("Etag")).Status, http.StatusNotModified))

	Must(t, Equal(dev.Get("/v1/summary/containers").Status, http.StatusForbidden))
	Must(t, Equal(dev.Get("/ui/", "Host: elsewhere.example").Status, http.StatusForbidden))
}

func TestUIIsOnOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		flags []string
		on    bool
	}{
		"by default":    {nil, false},
		"flag":          {[]string{"-ui"}, true},
		"key":           {[]string{"-hcl", "ui = true"}, true},
		"block":         {[]string{"-hcl", `ui_config { enabled = true, metrics_provider = "prometheus" }`}, true},
		"dev, but told": {[]string{"-dev", "-ui=false"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := NewAgent(t, WithoutWork, WithFlags(tc.flags...)).Start().Get("/ui/")
			if tc.on {
				Must(t, r.Err)
			} else {
				Must(t, cmp.Or(Equal(r.Status, http.StatusNotFound), Contains(r.Body, "start it with -ui")))
			}
		})
	}
}
