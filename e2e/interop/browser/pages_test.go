//go:build interop

package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/structs"
)

func TestBrowserEditsKeysWithoutLosingAWrite(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	const key, flags = "app/a b?#%", "18446744073709551615"
	path := "/v1/kv/" + url.PathEscape(key)
	holds := func(value string) {
		t.Helper()
		Eventually(t, "the key to hold "+value, func() error { return Equal(dev.Get(path+"?raw").Body, value) })
	}
	Must(t, dev.Put(path+"?flags="+flags, "one\r\ntwo").Err)
	Must(t, dev.Put("/v1/kv/app/binary", "\xff\x00").Err)

	b := openUI(dev, t, "kv")
	b.click("a", "app/")
	b.click("a", "binary")
	b.sees(".editor", "not plain text")
	b.click("a", "a b?#%")
	b.sees("textarea", "one\ntwo")
	b.fill("textarea", "één\nthree")
	b.click("button", "Save")
	holds("één\r\nthree")
	Must(t, Contains(dev.Get(path).Body, flags))

	b.sees(".editor header", "12 B")
	b.fill("textarea", "mine")
	Must(t, dev.Put(path, "theirs").Err)
	b.sees(".editor", "Somebody else has changed this key")
	b.sees("textarea", "mine")
	b.click("button", "keep yours")
	b.click("button", "Save")
	holds("mine")

	b.sees(".editor header", "4 B")
	b.click("button", "Delete")
	b.click("dialog button", "Delete")
	b.counts(".folder a", 1)
	Must(t, Equal(dev.Get(path).Status, http.StatusNotFound))

	b.click("button", "New key")
	b.fill("dialog input", "app/binary")
	b.click("dialog button", "Create")
	b.sees("dialog", "exists already")
	b.fill("dialog input", key)
	b.fill("dialog textarea", "anew")
	b.click("dialog button", "Create")
	holds("anew")
}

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

	b.fill("input[type=search]", "far-07")
	b.counts("tbody tr", 1)
	Must(t, b.page.Reload()) // the address holds the view
	b.sees("tbody", "far-07")
	b.counts("tbody tr", 1)
	b.press(input.KeyJ, input.Enter)
	b.sees("h1", "far-07")
}

// echoFileStandIn prints a line, and then a file once that exists.
var echoFileStandIn = DeclareStandIn("echo-file", func(args []string) error {
	fmt.Println("waiting for the file")
	for ; ReadText(args[0]) == ""; time.Sleep(20 * time.Millisecond) { //nolint:revive // it only waits
	}
	fmt.Fprintln(os.Stderr, ReadText(args[0]))
	time.Sleep(time.Hour)
	return nil
})

func TestBrowserWatchesAndSteersARollout(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	dev := StartDev(t, WithKeys(keys))
	version := func(v string) string {
		return WriteWorkload(t, "fleet \"web\" {\ncount = 2\ncommand = %s\n%s\n}", IdleStandIn.HCL("this is "+v), Updating(`strategy = "canary"`))
	}
	dev.Muster("apply", version("one"))
	b := openUI(dev, t, "work/web")
	b.signIn(keys.Token())
	b.sees(".progress", "2 of 2 ready", "Revision 1")
	unreloaded := b.markPage()

	dev.Muster("apply", "-detach", version("two"))
	b.sees(".progress", "The canaries of revision 2 wait to be promoted", "1 of 2 ready")
	b.click("button", "Promote")
	b.sees("dialog", "No container is held")
	b.click("dialog button", "Promote")
	b.sees(".progress", "2 of 2 ready", "Revision 2")
	for _, c := range dev.AwaitReady("web", 2) {
		b.sees("table", c.ID)
	}
	b.click(".tabs a", "Logs")
	b.sees("[role=log]", "this is two")

	b.click("button", "Scale")
	b.fill("dialog input", "2000000")
	b.click("dialog button", "Scale")
	b.sees("dialog [role=alert]", "2000000 is outside")
	b.fill("dialog input", "3")
	b.click("dialog button", "Scale")
	b.sees(".progress", "3 of 3 ready")

	b.click("button", "Roll back")
	b.click("dialog button", "Roll back")
	b.sees(".progress", "3 of 3 ready", "Revision 3")
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 3)), []int{3, 3, 3}))
	b.click(".tabs a", "Events")
	b.sees("table", "promoted revision 2", "scaled from 2 to 3", "rolling back to revision 1")
	unreloaded()
}

func TestBrowserFollowsLogsAndSaysWhy(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	later := OpenDir(t, Sandbox(t), "later") + "/text"
	dev.Muster("apply", WriteWorkload(t, `fleet "talker" { command = %s }`, echoFileStandIn.HCL(later)))
	b := openUI(dev, t, "containers/"+dev.AwaitReady("talker", 1)[0].ID)
	b.sees("[role=log]", "waiting for the file")
	Must(t, os.WriteFile(later, []byte("\x1b[31mit has\x1b[0m come"), 0o644))
	b.sees("[role=log] .stderr", "it has come")
	b.counts("[role=log] > div", 2)

	dev.Muster("apply", "-detach", WriteWorkload(t, "fleet \"big\" {\ncpu = 64\ncommand = %s\n}", IdleStandIn.HCL()))
	b.click("aside a", "Overview")
	b.click("[aria-label='Needs attention'] .name", "big")
	b.sees("[aria-label=Why]", "too little cpu")
}

func TestBrowserNamesHeldContainersBeforeItActs(t *testing.T) {
	t.Parallel()
	node := StartServers(t, 1, WithFlags("-ui"))[0]
	node.Muster("apply", WitnessFleet(t, "arena", 2))
	claim := node.Claim("arena", api.ClaimRequest{})
	game := node.WitnessOf(claim.ID, claim.Ports)

	b := openUI(node, t, "nodes/"+node.Name)
	b.click("button", "Drain")
	b.sees("dialog", "1 container is held", claim.ID, "its claim to end")
	b.click("dialog button", "Drain")
	b.sees("[aria-label=Drain]", claim.ID)
	b.click("button", "End the drain")
	b.click("dialog button", "End the drain")
	b.counts("[aria-label=Drain]", 0)

	b.visit("work/arena")
	for _, action := range []string{"Scale", "Restart", "Stop"} {
		b.click("button", action)
		b.sees("dialog", action+" arena", claim.ID, "keeps running")
		b.click("dialog button", "Cancel")
	}
	b.click("button", "Stop")
	b.click("dialog button", "Stop")
	b.sees(".title", "stopping")
	game.Undisturbed("Allocated", "a drain and a stop from the UI")

	b.click("button", "Stop")
	b.click("dialog label", "Force: end held containers too")
	b.sees("dialog", claim.ID, "Force ends them too")
	b.click("dialog button", "Stop by force")
	b.sees(".title", "stopped")
}

func TestBrowserActsOnlyOnTheRevisionThatItShowed(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	apply := func(version string) {
		dev.Muster("apply", WriteWorkload(t, `fleet "web" { command = %s }`, IdleStandIn.HCL(version)))
	}
	apply("one")
	apply("two")
	b := openUI(dev, t, "work/web")
	b.sees(".progress", "Revision 2")
	b.click("button", "Roll back")
	b.sees("dialog", "in place of revision 2")
	apply("three")
	b.sees(".progress", "Revision 3")
	b.click("dialog button", "Roll back")
	b.sees("dialog [role=alert]", "is at revision 3, not 2")
}
