//go:build interop

package browser

import (
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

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
	Must(t, node.Put("/v1/worker/"+node.Name+"/drain?job-deadline=5h", "").Err)
	b.sees("[aria-label=Drain]", "jobs stop at")
	b.click("button", "Change the deadline")
	b.sees("dialog", "no deadline at present", claim.ID)
	b.fill("dialog input", "2h")
	b.press(input.Enter)
	b.counts("dialog", 0)
	deadline := func() time.Time {
		status, err := node.API().DrainStatus(t.Context(), node.Name)
		Must(t, err)
		return status.Drain.Deadline
	}
	set := deadline()
	Must(t, Equal(time.Until(set).Round(time.Hour), 2*time.Hour))
	b.sees("[aria-label=Drain]", "; deadline ")
	b.click("button", "Change the deadline")
	b.sees("dialog", "The present deadline is", claim.ID)
	b.sees("dialog input[type=text]", "h")
	b.press(input.Enter)
	b.sees(".toast", "The deadline stays at")
	Must(t, Equal(deadline(), set))
	b.click("button", "Change the deadline")
	b.sees("dialog", claim.ID)
	b.click("dialog label", "Remove the deadline")
	b.click("dialog button", "Save")
	b.sees("[aria-label=Drain]", "no deadline", "jobs stop at")

	b.click("button", "End the drain")
	b.click("dialog button", "End the drain")
	b.counts("[aria-label=Drain]", 0)

	b.sees("table", claim.ID)
	b.counts("tbody .badge.warn", 0) // nothing is left marked as draining

	b.visit("work/arena")
	for _, action := range []string{"Scale", "Restart", "Stop"} {
		b.click("button", action)
		b.sees("dialog", action+" arena", claim.ID, "keeps running")
		b.click("dialog button", "Cancel")
	}
	b.click("button", "Stop")
	b.sees("dialog", "This ends 1 of its 2 containers now")
	b.click("dialog button", "Stop")
	b.sees(".title", "stopping")
	game.Undisturbed("Allocated", "a drain and a stop from the UI")

	b.click("button", "Stop")
	b.click("dialog label", "Force: end held containers too")
	b.sees("dialog", claim.ID, "This ends its 1 container.", "Force ends them too")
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

func TestBrowserNamesTheTargetOfARollback(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	version := func(program StandIn, v string, update ...string) string {
		return WriteWorkload(t, `fleet "web" {
			count = 2
			command = %s
			env = { V = %q }
			shutdown_delay = "0s"
			port "http" {}
			check "up" {
				http = "/"
				interval = "1s"
			}
			%s
		}`, program.HCL(), v, Updating(update...))
	}
	dev.Muster("apply", version(WebStandIn, "1"))
	dev.Muster("apply", "-detach", version(WebStandIn, "2", `strategy = "canary"`))
	b := openUI(dev, t, "work/web?tab=revisions")
	b.sees(".progress", "The canaries of revision 2 wait")
	dev.Muster("apply", version(WebStandIn, "3"))
	b.sees("tbody tr:nth-child(2)", "superseded")
	b.counts("tbody .bad", 0)

	dev.Muster("apply", "-detach", version(IdleStandIn, "4"))
	b.sees(".progress", "Rolling out revision 4")
	b.click("button", "Roll back")
	const offer = "Revision 3 is rolled out again, in place of revision 4"
	b.sees("dialog", offer)
	dev.Muster("apply", "-detach", version(IdleStandIn, "4", `deadline = "1s"`))
	b.sees("[aria-label=Why]", "revision 4 was rolled back to 3")
	b.sees("tbody tr:nth-child(2)", "failed")
	b.sees("dialog", offer)
	b.click("dialog button", "Roll back")
	b.sees("dialog [role=alert]", "is at revision 5, not 4")
}

func TestBrowserSaysWhatBecomesOfASchedule(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, "job \"yearly\" {\nschedule = \"0 3 29 2 *\"\ncommand = %s\n}", EchoStandIn.HCL()))
	b := openUI(dev, t, "work/yearly")
	b.sees("[aria-label=Why]", "Next run")
	b.click("button", "Stop")
	b.sees("dialog", "It has no containers to end", "Its schedule is switched off")
	b.click("dialog button", "Stop")
	b.sees(".title", "stopped")
	b.counts("[aria-label=Why] dt", 0)
	b.click("button", "Restart")
	b.sees("dialog", "runs again now", "Its schedule is switched on again")
	b.click("dialog button", "Restart")
	b.sees("[aria-label=Why]", "Next run")
}

func TestBrowserDoesNotSayThatADrainGoesOnOnceItHasEnded(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, "fleet \"daemon\" {\nevery_node = true\ncommand = %s\n}", IdleStandIn.HCL()))
	id := dev.AwaitReady("daemon", 1)[0].ID
	dev.Muster("drain", dev.Name)
	dev.Muster("drain", "-cancel", dev.Name)
	openUI(dev, t, "containers/"+id).sees(".facts", "node "+dev.Name+" was told to drain")
}
