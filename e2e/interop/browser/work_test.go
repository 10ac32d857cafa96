//go:build interop

package browser

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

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
