package hadooptest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// SparkHome returns SPARK_HOME, or the home of the spark-submit on PATH. Without either, the test fails.
func SparkHome(t testing.TB) string {
	t.Helper()
	if home := os.Getenv("SPARK_HOME"); home != "" {
		return home
	}
	submit, err := exec.LookPath("spark-submit")
	if err == nil {
		submit, err = filepath.EvalSymlinks(submit)
	}
	if err != nil {
		t.Fatalf("find Spark: %v; set SPARK_HOME, or run .ci/install", err)
	}
	// The pyspark package keeps its jars among Python's libraries, far from its programs.
	prefix := filepath.Dir(filepath.Dir(submit))
	if homes, _ := filepath.Glob(filepath.Join(prefix, "lib", "python3*", "site-packages", "pyspark")); len(homes) > 0 {
		return homes[0]
	}
	return prefix
}

// Jar returns the one jar of Spark's whose name matches a pattern.
func Jar(t testing.TB, pattern string) string {
	t.Helper()
	pattern = filepath.Join(SparkHome(t), "jars", pattern)
	jars, _ := filepath.Glob(pattern)
	if len(jars) != 1 {
		t.Fatalf("%d files match %s, want 1; set SPARK_HOME to a Spark that comes with Hadoop", len(jars), pattern)
	}
	return jars[0]
}

// Java returns a command that runs a class from Spark's jars, with no configuration but
// confDir and none of the test's environment. It is killed when the test ends.
func Java(t testing.TB, confDir, class string, args ...string) *exec.Cmd {
	t.Helper()
	classPath := confDir + string(filepath.ListSeparator) + filepath.Join(SparkHome(t), "jars", "*")
	// These options make a short-lived JVM start sooner.
	options := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath, class}
	cmd := exec.CommandContext(t.Context(), "java", append(options, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HADOOP_CONF_DIR=" + confDir}
	return cmd
}

// Yarn returns the `yarn` command, as in Yarn(t, dir, "application", "-list"). Spark has
// its classes but not its script, which does no more than choose among them.
func Yarn(t testing.TB, confDir, subject string, args ...string) *exec.Cmd {
	t.Helper()
	const cli = "org.apache.hadoop.yarn.client.cli."
	if class, own := map[string]string{"node": "NodeCLI", "queue": "QueueCLI", "cluster": "ClusterCLI"}[subject]; own {
		return Java(t, confDir, cli+class, args...)
	}
	return Java(t, confDir, cli+"ApplicationCLI", append([]string{subject}, args...)...)
}
