//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/siteconfig"
	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// sumJob adds up once both executors have joined the driver.
const sumJob = `
import time
from pyspark import SparkContext
sc = SparkContext(appName="sum")
while sc._jsc.sc().getExecutorMemoryStatus().size() < 3:
    time.sleep(0.2)
print("the sum is", sc.parallelize(range(1001), 4).sum(), flush=True)
sc.stop()
`

func TestSparkNeedsOnlyTheOutputOfHadoopConfig(t *testing.T) {
	dev := StartDev(t, WithHadoop)
	// Spark stages its files in the submitter's home.
	submit := bareSparkSubmit(nil, hadooptest.SparkHome(t), dev.HadoopConfig()).WithEnv("SPARK_SUBMIT_OPTS=-Duser.home=" + Sandbox(t))
	program := WriteFile(t, "sum.py", sumJob)

	job := submit.Start(t, "--master", "yarn", program)
	Must(t, Contains(sparkSucceeds(t, job), rightSum))
	beforeRunning, _, hasRun := strings.Cut(job.Log(), "has started running")
	Must(t, cmp.Or(Equal(hasRun, true), Contains(beforeRunning, "Add WebUI Filter")))

	job = submit.Start(t, "--master", "yarn", "--deploy-mode", "cluster", program)
	sparkSucceeds(t, job)
	dev.AwaitLogs(regexp.MustCompile(`application_\d+_\d+`).FindString(job.Log()), rightSum)
	Must(t, Equal(strings.Count(dev.Get(YarnAPI+"/apps").Body, `"applicationType":"SPARK"`), 2))
}

// steadyJob checks a shuffled sum again and again, until the file that it is given exists.
const steadyJob = `
import os, time
from pyspark import SparkContext
sc = SparkContext(appName="steady")
def slowly(numbers):
    time.sleep(1)
    return numbers
while not os.path.exists(%q):
    total = sc.parallelize(range(1001), 4).mapPartitions(slowly).repartition(2).sum()
    assert total == 500500, total
    print("the sum is", total, flush=True)
sc.stop()
`

// sparkWatch follows one job through an agent.
type sparkWatch struct {
	t     *testing.T
	agent *Agent
	job   *Process
}

func (w *sparkWatch) until(what string, done func() bool) {
	w.t.Helper()
	if awaitSpark(w.t, w.job, done); w.job.Exited() {
		w.t.Fatalf("the job ended before %s: %s", what, w.job.Wait())
	}
	w.t.Log("saw", what)
}

func (w *sparkWatch) name() string {
	return NameOfApplication(regexp.MustCompile(`application_\d+_\d+`).FindString(w.job.Log()))
}

// executors returns the process IDs of those in a phase, oldest first.
func (w *sparkWatch) executors(phase api.Phase) (pids []int) {
	all, err := w.agent.Containers(w.name())
	if err != nil { // there is no leader, or no application yet
		return nil
	}
	slices.SortFunc(all, func(a, b api.Container) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
	for i, c := range all {
		if isMaster := i == 0; c.Phase == phase && !isMaster {
			pids = append(pids, c.Process.PID)
		}
	}
	return pids
}

func (w *sparkWatch) untilSum(what string) {
	w.t.Helper()
	before := strings.Count(w.job.Output(), rightSum)
	w.until("a sum "+what, func() bool { return strings.Count(w.job.Output(), rightSum) > before })
}

// isShown checks the commands against a job that has a master, two executors and its UI.
func (w *sparkWatch) isShown() {
	w.t.Helper()
	app, _, err := w.agent.API().Application(w.t.Context(), w.name(), api.Query{})
	Must(w.t, err)
	url := app.Outside.TrackingURL
	words := func(args ...string) string { return strings.Join(strings.Fields(w.agent.Muster(args...)), " ") }
	Must(w.t, cmp.Or(
		Contains(url, "http://", ":404"), // Spark takes the first free port from 4040
		Contains(words("status"), w.name(), "3 running (steady)"),
		Contains(words("status", w.name()), "SPARK", url),
		Contains(words("why", w.name()), "running", "tracking URL: "+url),
		Contains(words("queues"), "default running 3 cpu and 3 GiB", "(100%) 1 0"),
	))
}

func TestSparkOutlastsFaultsOnAKeyedCluster(t *testing.T) {
	keys := Keygen(t)
	servers := StartServers(t, 3, WithKeys(keys), WithHadoop, WithoutWork)
	flags := []string{"-hadoop", "-work", "-cpu=2", "-allow-path", stagingDir(t)}
	if self, err := user.Current(); err == nil && os.Geteuid() == 0 {
		flags = append(flags, "-hadoop-user", self.Username) // Spark's master reads the submitter's private staging directory
	}
	worker := NewAgent(t, WithKeys(keys), WithFlags(flags...), Joining(servers...)).Start()
	NewAgent(t, WithKeys(keys), WithFlags(flags...), Joining(servers...)).Start()
	worker.AwaitBody(YarnAPI+"/metrics", `"activeNodes":2`)
	stop := filepath.Join(Sandbox(t), "stop")
	program := fmt.Sprintf(steadyJob, stop)

	tokenless := worker.HadoopConfig()
	Must(t, os.Remove(filepath.Join(tokenless, siteconfig.TokenFile)))
	refused := sparkSubmit(t, tokenless, program, withLocalJars(t, "--deploy-mode", "cluster")...)
	awaitSpark(t, refused, refused.Exited)
	Must(t, Contains(refused.Log(), "AccessControlException"))

	w := &sparkWatch{t, worker, sparkSubmit(t, worker.HadoopConfig(), program, withLocalJars(t, "--conf", "spark.ui.enabled=true")...)}
	w.untilSum("at the start")
	w.until("two executors", func() bool { return len(w.executors("running")) == 2 })
	w.isShown()
	first := w.executors("running")

	LeaderOf(t, servers...).Kill()
	w.until("a resync", func() bool { return strings.Contains(worker.Try("logs", w.name()).String(), "resyncing") })
	w.untilSum("after the election")
	w.until("the same executors", func() bool { return slices.Equal(w.executors("running"), first) })

	Must(t, SignalGroup(first[0], syscall.SIGKILL))
	w.until("a new executor", func() bool { now := w.executors("running"); return len(now) == 2 && !slices.Contains(now, first[0]) })
	w.untilSum("after an executor's loss")

	worker.Muster("apply", WriteWorkload(t, `
		queue "live" { guarantee = "50%%" }
		fleet "game" {
			queue   = "live"
			count   = 2
			cpu     = 1
			command = ["sleep", "3600"]
		}`))
	w.until("a preemption", func() bool { return len(w.executors("preempted")) > 0 })
	w.untilSum("beside the fleet")
	Must(t, os.WriteFile(stop, nil, 0o600))
	sparkSucceeds(t, w.job)
}

// elasticJob keeps two executors busy until the first file exists, and then idles until the second does.
const elasticJob = `
import os, time
from pyspark import SparkContext
sc = SparkContext(appName="elastic")
def wait(path):
    while not os.path.exists(path):
        time.sleep(0.2)
print("the sum is", sc.parallelize(range(1001), 2).mapPartitions(lambda numbers: wait(%q) or numbers).sum(), flush=True)
wait(%q)
sc.stop()
`

// It also ships Spark's libraries, as a job does by default.
func TestSparkGrowsAndShrinks(t *testing.T) {
	dev := StartDev(t, WithHadoop)
	grown, shrunk := filepath.Join(Sandbox(t), "grown"), filepath.Join(Sandbox(t), "shrunk")
	w := &sparkWatch{t, dev, sparkSubmit(t, dev.HadoopConfig(), fmt.Sprintf(elasticJob, grown, shrunk), "--num-executors", "1",
		"--conf", "spark.dynamicAllocation.enabled=true", "--conf", "spark.dynamicAllocation.executorIdleTimeout=5s")}
	w.until("two executors", func() bool { return len(w.executors("running")) == 2 })
	Must(t, os.WriteFile(grown, nil, 0o600))
	w.until("the sum", func() bool { return strings.Contains(w.job.Output(), rightSum) })
	w.until("no executor", func() bool { return len(w.executors("running")) == 0 })
	Must(t, os.WriteFile(shrunk, nil, 0o600))
	sparkSucceeds(t, w.job)
}

func TestYarnCommandListsAndKills(t *testing.T) {
	dev := StartDev(t, WithHadoop)
	conf := dev.HadoopConfig()
	id, _ := dev.SubmitByREST("echo up; sleep 600", "")
	dev.AwaitLogs(id, "up\n")
	yarn := func(subject string, args ...string) string {
		output, err := hadooptest.Yarn(t, conf, subject, args...).CombinedOutput()
		if err != nil {
			t.Errorf("yarn %s %q: %v\n%s", subject, args, err, output)
		}
		return string(output)
	}
	Must(t, Contains(yarn("application", "-list"), id, "SHELL", "ada", "ACCEPTED"))
	Must(t, Contains(yarn("node", "-list"), dev.Address+":8041", "RUNNING"))
	Must(t, Contains(yarn("queue", "-list", "all"), "root.default"))
	Must(t, Contains(yarn("cluster", "--list-node-labels"), "Node Labels:"))
	yarn("cluster", "--list-node-attributes")
	Must(t, Contains(yarn("application", "-kill", id), "Killing application "+id))
	Must(t, Contains(dev.Get(YarnAPI+"/apps/"+id+"/state").Body, "KILLED"))
}
