package yarn

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestLiveFleetTakesItsGuaranteeFromABatchJob(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithFlags("-cpu=10", "-memory=16GiB"))
	Must(t, Contains(dev.Muster("apply", WriteWorkload(t, `
queue "live"  { guarantee = "70%%" }
queue "batch" { guarantee = "30%%" }`)), "queue live: created", "queue batch: created"))
	apply := func(kind, name, queue string, count int) {
		dev.Muster("apply", "-detach", WriteWorkload(t, "%s %q {\nqueue = %q\ncount = %d\ncpu = 1\ncommand = %s\n}", kind, name, queue, count, IdleStandIn.HCL()))
	}
	apply("job", "bake", "batch", 20)
	dev.AwaitReady("bake", 10)

	apply("fleet", "live", "live", 9)
	dev.AwaitReady("live", 7)
	Must(t, Equal(dev.Phases("bake"), map[api.Phase]int{api.PhaseRunning: 3, api.PhasePreempted: 7}))
	Eventually(t, "the numbers", func() error {
		return Contains(dev.Muster("why", "live"),
			"2 of 9 waiting: each needs 1 cpu; queue live uses 7 of its 7 guaranteed; 0 free on 1 node; queue batch is within its guarantee")
	})
	Must(t, Contains(dev.Muster("queues"), "7 cpu and 1.8 GiB", "(70%)"))
	Must(t, Contains(dev.Muster("status", "bake"), "preempted for the guarantee of queue live"))

	Must(t, Contains(dev.Refuses("delete", "-queue", "live"), `fleet "live" is in it`))
	dev.Muster("delete", "live")
	dev.Muster("delete", "-queue", "live")
	dev.AwaitReady("bake", 10)
	Must(t, Contains(dev.Refuses("run", "-queue", "live", "--", "true"), `there is no queue "live"`))
}

func TestQueueTree(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	file := WriteWorkload(t, `
queue "eng.ci"  { max = "50%%" }
queue "eng"     { guarantee = { cpu = "60%%", memory = "40%%" } }
queue "eng.web" { guarantee = "100%%" }
queue "eng-old" { stopped = true }`)
	dev.Muster("apply", file)
	Must(t, Contains(dev.Muster("apply", file), "queue eng: unchanged"))
	Must(t, Contains(dev.Muster("queues"), "├─ eng.ci", "└─ eng.web", "(60%, 40%)", "(40%, 60%)"))

	run := func(queue string) []string {
		return append([]string{"run", "-queue", queue, "--"}, FlakyStandIn.Argv("none")...)
	}
	Must(t, Contains(dev.Muster(run("eng.ci")...), "index 0 starts"))
	Must(t, Contains(dev.Refuses(run("eng")...), "has children"))
	Must(t, Contains(dev.Refuses(run("eng-old")...), "is stopped"))
	dev.Muster("delete", "-queue", "eng.ci")
}

func TestNobodyLiftsTheLimitsOfTheirOwnQueue(t *testing.T) {
	t.Parallel()
	_, client := StartKeyed(t)
	client.Muster("apply", WriteWorkload(t, `queue "eng" { max = "50%%" }`))
	lead := client.As(client.NewToken("lead", `queue_prefix "eng" { policy = "admin" }`).SecretID)
	Must(t, Contains(lead.Fails(t, "apply", WriteWorkload(t, `queue "eng" {}`)), "Permission denied"))
	Must(t, Contains(lead.Fails(t, "delete", "-queue", "eng"), "Permission denied"))
	lead.OK(t, "apply", WriteWorkload(t, `queue "eng.ci" {}`))
	if shown := lead.OK(t, "queues"); !strings.Contains(shown, "eng.ci") || strings.Contains(shown, "default") {
		t.Errorf("the queues shown are not those that the token may read:\n%s", shown)
	}
	lead.OK(t, "delete", "eng.ci", "-queue")
}
