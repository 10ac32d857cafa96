//go:build interop

package browser

import (
	"net/http"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestBrowserSignsInAndOut(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	dev := StartDev(t, WithKeys(keys))
	reader := dev.NewToken("ada", `node_prefix "" { policy = "read" }`)

	b := openUI(dev, t, "queues")
	b.signIn("not-a-token")
	b.sees("[role=alert]", "does not know that token")
	b.signIn(reader.SecretID)
	b.sees("main", "You may not see this", "Permission denied")
	b.click("aside a", "Nodes")
	b.sees("body", "ada", dev.Name)

	Must(t, dev.Request(http.MethodDelete, "/v1/acl/token/"+reader.AccessorID, "").Err)
	b.sees("[role=alert]", "expired, or was deleted")
	b.signIn(keys.Token())
	b.click("aside a", "Overview")
	b.sees("[aria-label=Servers]", dev.Name, "leader", "healthy")
	Must(t, b.page.Reload())
	b.click("aside button span", "Sign out")
	b.sees("h1", "Sign in")
	stored, err := b.eval(`() => sessionStorage.length + localStorage.length`)
	Must(t, err)
	Must(t, Equal(stored, "0"))
}

func TestBrowserSaysWhenItIsCutOffAndRecovers(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork, WithFlags("-ui"))
	node := servers[0]
	Must(t, node.Put("/v1/kv/before", "x").Err)
	b := openUI(node, t, "kv")
	b.sees("main", "before")
	unreloaded := b.markPage()

	node.Kill()
	b.sees("[role=alert]", "Disconnected")
	b.sees("main", "before")
	Must(t, servers[1].Put("/v1/kv/meanwhile", "x").Err)
	node.Start()
	b.sees("main", "meanwhile")
	b.counts("[role=alert]", 0)

	servers[1].Kill()
	servers[2].Kill()
	b.sees("[role=alert]", "No leader")
	b.click("aside a", "Nodes")
	b.sees("table", node.Name)
	servers[1].Start()
	b.counts("[role=alert]", 0)
	unreloaded()
}

// A browser has six connections to a host, for all its tabs.
func TestBrowserStaysLiveWithManyTabs(t *testing.T) {
	t.Parallel()
	dev, browser := StartDev(t), startBrowser(t)
	var tabs []*tab
	for range 7 {
		b := openTab(dev, t, browser, "kv")
		b.sees("main", "No keys here")
		tabs = append(tabs, b)
	}
	dev.AwaitBody("/v1/agent/metrics?format=prometheus", "muster_watch_callers 1\n")
	Must(t, dev.Put("/v1/kv/news", "x").Err)
	_, err := tabs[0].page.Activate()
	Must(t, err)
	tabs[0].sees("main", "news")
}
