//go:build interop

package browser

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/go-rod/rod/lib/input"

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

	b.click("aside a", "Overview")
	b.sees("[aria-label=Servers]", "Can lose 1 server")
	servers[1].Kill()
	b.sees("[aria-label=Servers]", "None to spare")
	b.counts("[aria-label=Servers] .status.good", 2)
	b.sees("[aria-label=Servers] a:has(.status:not(.good))", servers[1].Name)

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

func TestBrowserSaysWhyASearchFindsNothing(t *testing.T) {
	t.Parallel()
	node := StartServers(t, 1, WithoutWork, WithFlags("-ui"))[0]
	b := openUI(node, t, "services")
	b.sees("table", "consul")
	node.Pause()
	b.press(input.Slash)
	b.fill("dialog input", "zebra")
	b.sees("dialog", "Searching…")
	node.Resume()
	b.sees("dialog", "Nothing has that in its name")
	node.Kill()
	b.fill("dialog input", "okapi")
	b.sees("dialog", "The search is not complete. The agent does not answer.")
}

func TestBrowserOffersALimitedTokenOnlyWhatItMayDo(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	dev := StartDev(t, WithKeys(keys))
	dev.Muster("apply", WriteWorkload(t, "fleet \"web\" {\ncommand = %s\nport \"http\" {}\n}", IdleStandIn.HCL()))
	dev.Muster("secret", "put", "shop/db", "hunter2")
	Must(t, cmp.Or(dev.Put("/v1/kv/theirs/motd", "x").Err, dev.Put("/v1/kv/ours/motd", "x").Err))
	const reads = `node_prefix "" { policy = "read" }
		key_prefix "" { policy = "read" }
		`
	reader := dev.NewToken("ada", reads+`queue "default" { policy = "read" }`)
	operator := dev.NewToken("bob", reads+`key_prefix "ours/" { policy = "write" }
		queue "default" {
			policy = "read"
			work = "operate"
		}`)

	b := openOverTLS(dev, t, keys, "work/web")
	b.signIn(reader.SecretID)
	b.disables("Scale", "Restart", "Stop")
	b.sees(".head", "This token may not change it")
	b.visit("nodes/" + dev.Name)
	b.disables("Drain")
	b.visit("kv?key=ours/motd")
	b.disables("Delete folder", "New key", "Delete")
	b.counts("textarea[readonly]", 1)
	for view, right := range map[string]string{"services": "service", "services/web": "service", "services/web?tab=callers": "service", "secrets": "secret", "audit": "audit", "peers": "peering"} {
		b.visit(view)
		b.sees("main", "You may not see this", "lacks permission '"+right+":read'")
	}
	b.press(input.Slash)
	b.fill("dialog input", "zebra")
	b.sees("dialog", "This token may not search services.")
	b.press(input.Escape)

	b.click("aside button span", "Sign out")
	b.signIn(operator.SecretID)
	b.visit("work/web")
	b.click("button", "Scale")
	b.fill("dialog input", "2")
	b.click("dialog button", "Scale")
	b.sees(".progress", "2 of 2 ready")
	b.visit("kv?key=theirs/motd")
	b.disables("Delete folder", "Delete")
	b.click("button", "New key")
	b.sees("dialog [role=alert]", "lacks permission 'key:write'")
	b.counts("dialog button.primary:disabled", 1)
	b.click("dialog button", "Cancel")

	// Text outlasts the token with which it was begun.
	b.visit("kv?key=ours/motd")
	b.sees(".editor h2", "ours/motd")
	b.fill("textarea:not([readonly])", "half a thought")
	b.click("button", "New key")
	b.fill("dialog textarea", "another")
	Must(t, dev.Request(http.MethodDelete, "/v1/acl/token/"+operator.AccessorID, "").Err)
	b.sees("main", "expired, or was deleted", "Your unsaved text is kept")
	b.signIn(keys.Token())
	b.sees("textarea", "half a thought")
	b.click("button", "Finish the new key")
	b.sees("dialog textarea", "another")
	b.click("dialog button", "Cancel")
	b.click("aside button span", "Sign out")
	b.sees("dialog", "You have not saved your text for ours/motd")
	b.click("dialog button", "Discard and sign out")
	b.signIn(keys.Token())
	b.sees("textarea", "x")
	b.counts(".editor button:enabled", 1)
}
