//go:build interop

package e2e

import (
	"regexp"
	"testing"
)

// sumJob waits for two executors, and adds up the numbers to 1000.
const sumJob = `
import time
from pyspark import SparkContext
sc = SparkContext(appName="sum")
while sc._jsc.sc().getExecutorMemoryStatus().size() < 3:
    time.sleep(0.2)
print("the sum is", sc.parallelize(range(1001), 4).sum(), flush=True)
sc.stop()
`

func TestSparkRunsInClientAndClusterMode(t *testing.T) {
	dev := startDev(t, withHadoop)
	conf := dev.hadoopConfig()
	must(t, contains(sparkSucceeds(t, sparkSubmit(t, conf, sumJob, withLocalJars(t)...)), rightSum))

	job := sparkSubmit(t, conf, sumJob, withLocalJars(t, "--deploy-mode", "cluster")...)
	sparkSucceeds(t, job)
	id := regexp.MustCompile(`application_\d+_\d+`).FindString(job.log())
	name := nameOfApplication(id)
	must(t, contains(dev.muster("logs", name), rightSum))
	must(t, contains(dev.muster("status", name), "succeeded"))
	must(t, contains(dev.get(yarnAPI+"/apps?applicationTypes=SPARK&finalStatus=SUCCEEDED").Body, id))
}
