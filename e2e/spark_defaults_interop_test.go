//go:build interop

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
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
	dev := startDev(t, withHadoop)
	// Spark stages its files in the submitter's home.
	submit := bareSparkSubmit(nil, hadooptest.SparkHome(t), dev.hadoopConfig()).withEnv("SPARK_SUBMIT_OPTS=-Duser.home=" + sandbox(t))
	program := writeFile(t, "sum.py", sumJob)

	must(t, contains(sparkSucceeds(t, submit.start(t, "--master", "yarn", program)), rightSum))

	job := submit.start(t, "--master", "yarn", "--deploy-mode", "cluster", program)
	sparkSucceeds(t, job)
	dev.awaitLogs(regexp.MustCompile(`application_\d+_\d+`).FindString(job.log()), rightSum)
	must(t, equal(strings.Count(dev.get(yarnAPI+"/apps").Body, `"applicationType":"SPARK"`), 2))
}
