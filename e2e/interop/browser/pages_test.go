//go:build interop

package browser

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"

	"github.com/go-rod/rod/lib/input"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/structs"
)

func TestBrowserShowsHTMLAsText(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	markup := func(what string) string { return `<img src=x onerror="throw 1"><marquee>` + what + `</marquee>` }
	service, tag, output, key, value, line := markup("service"), markup("tag"), markup("output"), "<marquee>key", markup("value"), markup("line")
	registration, err := json.Marshal(map[string]any{
		"Node": "far", "Address": "127.0.0.1", "Service": map[string]any{"ID": "one", "Service": service, "Tags": []string{tag}},
		"Check": map[string]string{"Name": "up", "ServiceID": "one", "Status": "critical", "Output": output},
	})
	Must(t, err)
	Must(t, dev.Put("/v1/catalog/register", string(registration)).Err)
	Must(t, dev.Put("/v1/kv/"+url.PathEscape(key), value).Err)
	dev.Muster("apply", WriteWorkload(t, `fleet "talker" { command = %s }`, IdleStandIn.HCL(line)))

	b := openUI(dev, t, "")
	showsAsText := func(selector string, texts ...string) {
		t.Helper()
		b.sees(selector, texts...)
		b.counts("main img, marquee", 0)
	}
	showsAsText("main", service, output)
	b.visit("services")
	showsAsText("table", service, tag)
	b.click("td a", service)
	showsAsText("h1", service)
	showsAsText("table", tag, output)
	b.visit("kv")
	b.click("a", key)
	showsAsText(".editor h2, textarea", key, value)
	b.visit("work/talker?tab=logs")
	showsAsText("[role=log]", line)
	b.press(input.Slash)
	b.fill("dialog input", "marquee")
	showsAsText("dialog", service, key)
}

func TestBrowserPagesAndSearchesByKeyboard(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	for i := range 60 {
		dev.RegisterChecked(fmt.Sprintf("far-%02d", i), "crowd", structs.Passing)
	}
	b := openUI(dev, t, "queues")
	b.sees("[aria-label=default]", "4 cores guaranteed")
	b.press(input.KeyG, input.KeyS)
	b.sees("table", "60 passing")
	b.press(input.Slash)
	b.fill("dialog input", "crow")
	b.sees("[aria-selected=true]", "crowd")
	b.press(input.Enter)
	b.counts("tbody tr", 50)
	b.press(input.BracketRight)
	b.sees(".pager", "51–60 of 60")
	b.counts("tbody tr", 10)

	b.visit("services/crowd?page=7")
	b.sees("main", "There is no page 7")
	b.counts(".pager", 0)
	b.click("a", "Go to the last page")
	b.sees(".pager", "51–60 of 60")

	b.fill("input[type=search]", "far-07")
	b.counts("tbody tr", 1)
	Must(t, b.page.Reload()) // the address holds the view
	b.sees("tbody", "far-07")
	b.counts("tbody tr", 1)
	b.press(input.KeyJ, input.Enter)
	b.sees("h1", "far-07")
}
