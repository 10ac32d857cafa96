//go:build interop

package interop

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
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

	Must(t, Contains(sparkSucceeds(t, submit.Start(t, "--master", "yarn", program)), rightSum))

	job := submit.Start(t, "--master", "yarn", "--deploy-mode", "cluster", program)
	sparkSucceeds(t, job)
	dev.AwaitLogs(regexp.MustCompile(`application_\d+_\d+`).FindString(job.Log()), rightSum)
	Must(t, Equal(strings.Count(dev.Get(YarnAPI+"/apps").Body, `"applicationType":"SPARK"`), 2))
}
