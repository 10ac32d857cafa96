//go:build interop || root

package interop

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

const rightSum = "the sum is 500500"

// sparkTimeout bounds a job, which starts several JVMs.
const sparkTimeout = 5 * time.Minute

func stagingDir(t *testing.T) string { return filepath.Join(Sandbox(t), "staging") }

// sparkSubmit starts a Python job with two small executors that start quickly.
func sparkSubmit(t *testing.T, confDir, program string, flags ...string) *Process {
	t.Helper()
	return sparkSubmitBy(t, nil, hadooptest.SparkHome(t), confDir, program, flags...)
}

// sparkSubmitBy is sparkSubmit under another program, such as one that changes the account.
func sparkSubmitBy(t *testing.T, prefix []string, home, confDir, program string, flags ...string) *Process {
	t.Helper()
	const quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	args := []string{"--master", "yarn", "--num-executors", "2", "--executor-memory", "512m", "--driver-memory", "512m", "--driver-java-options", quick}
	for _, setting := range []string{
		"spark.yarn.stagingDir=" + stagingDir(t), "spark.ui.enabled=false",
		"spark.executor.extraJavaOptions=" + quick, "spark.yarn.am.extraJavaOptions=" + quick, "spark.yarn.appMasterEnv.SPARK_LOCAL_IP=127.0.0.1",
	} {
		args = append(args, "--conf", setting)
	}
	return bareSparkSubmit(prefix, home, confDir).Start(t, append(append(args, flags...), WriteFile(t, "job.py", program))...)
}

// bareSparkSubmit is told where things are on this machine, and has none of Spark's settings.
func bareSparkSubmit(prefix []string, home, confDir string) Invocation {
	// The pyspark package lies in lib/pythonN/site-packages of the Python that it needs.
	python := filepath.Join(home, "..", "..", "..", "..", "bin", "python3")
	if _, err := os.Stat(python); err != nil {
		python = "python3"
	}
	return Invocation{Prefix: prefix, Binary: filepath.Join(home, "bin", "spark-submit")}.
		WithEnv("HADOOP_CONF_DIR="+confDir, "SPARK_HOME="+home, "PYSPARK_PYTHON="+python, "SPARK_LOCAL_IP=127.0.0.1")
}

// withLocalJars spares a job the shipping of Spark's libraries.
func withLocalJars(t *testing.T, flags ...string) []string {
	return append(flags, "--conf", "spark.yarn.jars=local:"+filepath.Join(hadooptest.SparkHome(t), "jars", "*"))
}

// awaitSpark waits for a job's end, or else for done, with more WaitLimit than eventually has.
func awaitSpark(t *testing.T, job *Process, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(sparkTimeout); !job.Exited() && !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("Spark is stuck:\n%s\n%s", job.Output(), job.Log())
		}
	}
}

// sparkSucceeds waits for a job, and returns its output.
func sparkSucceeds(t *testing.T, job *Process) string {
	t.Helper()
	awaitSpark(t, job, job.Exited)
	if r := job.Wait(); r.Code != 0 {
		t.Fatal(r)
	}
	return job.Output()
}
