package workload

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestQueuesAloneMakeAFile(t *testing.T) {
	want := []structs.QueueSpec{{
		Name: "eng.batch", Guarantee: structs.Evenly(1250), Max: structs.Share{CPU: 5000, Memory: structs.Whole}, UserMax: structs.Evenly(2500),
		MasterShare: 2000, Priority: -1, Order: structs.FIFO, MaxApplications: 9, MaxRunning: 3, ReclaimAfter: structs.Minute, Stopped: true,
	}}
	for _, text := range []string{`queue "eng.batch" {
  guarantee        = "12.5%"
  max              = { cpu = "50%" }
  user_max         = "25%"
  master_share     = "20%"
  priority         = -1
  order            = "fifo"
  max_applications = 9
  max_running      = 3
  reclaim_after    = "1m"
  stopped          = true
}`, `{"queue": {"eng.batch": {"guarantee": "12.5%", "max": {"cpu": "50%"}, "user_max": "25%", "master_share": "20%", "priority": -1,
"order": "fifo", "max_applications": 9, "max_running": 3, "reclaim_after": "1m", "stopped": true}}}`} {
		if file, err := Parse("-", []byte(text)); err != nil || !reflect.DeepEqual(file.Queues, want) {
			t.Errorf("Parse = %+v, %v", file, err)
		}
	}
}

func TestBadPolicyIsShownWithItsLine(t *testing.T) {
	const queue, job, fleet = "queue \"q\" {\nguarantee = \"30%\"", "job \"j\" {\ncommand = [\"x\"]", "fleet \"f\" {\ncommand = [\"x\"]"
	for _, tc := range [][3]string{
		{queue, `max = 50`, `"50" is not a percentage`},
		{queue, `max = "101%"`, `outside 0% to 100%`},
		{queue, `max = "0%"`, `it cannot be 0%`},
		{queue, `max = "29.99%"`, `less than the guarantee of 30%`},
		{queue, `max = { memry = "50%" }`, `Did you mean "memory"?`},
		{queue, `order = "lifo"`, `neither "fair" nor "fifo"`},
		{job, `every_node = true`, `only a fleet`},
		{job, `retry_delay = "1s"`, `set retries too`},
		{job, `retries = -1`, `outside 0 to 1000`},
		{job, `resources = { gpu = 0.5 }`, `gpu: "0.5" is not a whole number`},
		{job, `resources = { cpu = 2 }`, `a setting of its own`},
		{job, `constraint "zone" { in = [] }`, `an empty list`},
		{job, `constraint "a b" {}`, `nor a key of -node-meta`},
		{job, `schedule = "daily"`, `is not a schedule`},
		{job, `schedule = "TZ=UTC 0 4 * * *"`, `goes in time_zone`},
		{job, `schedule = "61 * * * *"`, `is not a schedule`},
		{job, `schedule = "*/0 * * * *"`, `is not a schedule`},
		{job, `schedule = "0 0 30 2 *"`, `never comes`},
		{fleet, `parallelism = 2`, `only a job takes parallelism`},
	} {
		if got := refusal(t, "f.hcl", tc[0]+"\n"+tc[1]+"\n}"); !strings.HasPrefix(got, "f.hcl:3: ") || !strings.Contains(got, tc[2]) {
			t.Errorf("%s: got\n%s\nwant line 3, with %s", tc[1], got, tc[2])
		}
	}
}
