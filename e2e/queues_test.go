package e2e

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

// phases counts an application's containers by phase.
func (a *agent) phases(application string) map[api.Phase]int {
	containers, _ := a.containers(application) // a failure counts none
	counts := map[api.Phase]int{}
	for _, c := range containers {
		counts[c.Phase]++
	}
	return counts
}

func TestLiveFleetTakesItsGuaranteeFromABatchJob(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withFlags("-cpu=10", "-memory=16GiB"))
	must(t, contains(dev.muster("apply", writeWorkload(t, `
queue "live"  { guarantee = "70%%" }
queue "batch" { guarantee = "30%%" }`)), "queue live: created", "queue batch: created"))
	apply := func(kind, name, queue string, count int) {
		dev.muster("apply", "-detach", writeWorkload(t, "%s %q {\nqueue = %q\ncount = %d\ncpu = 1\ncommand = %s\n}", kind, name, queue, count, idleStandIn.hcl()))
	}
	apply("job", "bake", "batch", 20)
	dev.awaitReady("bake", 10)

	apply("fleet", "live", "live", 9)
	dev.awaitReady("live", 7)
	must(t, equal(dev.phases("bake"), map[api.Phase]int{api.PhaseRunning: 3, api.PhasePreempted: 7}))
	eventually(t, "the numbers", func() error {
		return contains(dev.muster("why", "live"),
			"2 of 9 waiting: each needs 1 cpu; queue live uses 7 of its 7 guaranteed; 0 free on 1 node; queue batch is within its guarantee")
	})
	must(t, contains(dev.muster("queues"), "7 cpu and 1.8 GiB", "(70%)"))
	must(t, contains(dev.muster("status", "bake"), "preempted for the guarantee of queue live"))

	must(t, contains(dev.refuses("delete", "-queue", "live"), `fleet "live" is in it`))
	dev.muster("delete", "live")
	dev.muster("delete", "-queue", "live")
	dev.awaitReady("bake", 10)
	must(t, contains(dev.refuses("run", "-queue", "live", "--", "true"), `there is no queue "live"`))
}

func TestQueueTree(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	file := writeWorkload(t, `
queue "eng.ci"  { max = "50%%" }
queue "eng"     { guarantee = { cpu = "60%%", memory = "40%%" } }
queue "eng.web" { guarantee = "100%%" }
queue "eng-old" { stopped = true }`)
	dev.muster("apply", file)
	must(t, contains(dev.muster("apply", file), "queue eng: unchanged"))
	must(t, contains(dev.muster("queues"), "├─ eng.ci", "└─ eng.web", "(60%, 40%)", "(40%, 60%)"))

	run := func(queue string) []string {
		return append([]string{"run", "-queue", queue, "--"}, flakyStandIn.argv("none")...)
	}
	must(t, contains(dev.muster(run("eng.ci")...), "index 0 starts"))
	must(t, contains(dev.refuses(run("eng")...), "has children"))
	must(t, contains(dev.refuses(run("eng-old")...), "is stopped"))
	dev.muster("delete", "-queue", "eng.ci")
}

func TestNobodyLiftsTheLimitsOfTheirOwnQueue(t *testing.T) {
	t.Parallel()
	_, client := startKeyed(t)
	client.muster("apply", writeWorkload(t, `queue "eng" { max = "50%%" }`))
	lead := client.as(client.newToken("lead", `queue_prefix "eng" { policy = "admin" }`).SecretID)
	must(t, contains(lead.fails(t, "apply", writeWorkload(t, `queue "eng" {}`)), "Permission denied"))
	must(t, contains(lead.fails(t, "delete", "-queue", "eng"), "Permission denied"))
	lead.ok(t, "apply", writeWorkload(t, `queue "eng.ci" {}`))
	if shown := lead.ok(t, "queues"); !strings.Contains(shown, "eng.ci") || strings.Contains(shown, "default") {
		t.Errorf("the queues shown are not those that the token may read:\n%s", shown)
	}
	lead.ok(t, "delete", "eng.ci", "-queue")
}
