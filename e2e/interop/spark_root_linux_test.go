//go:build root

package interop

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// countJob needs no Python on the executors.
const countJob = `
from pyspark import SparkContext
sc = SparkContext(appName="count")
print("the count is", sc._jsc.sc().range(0, 1000, 1, 4).count(), flush=True)
sc.stop()
`

// openSparkHome returns a copy of Spark and its Python that any account can reach.
func openSparkHome(t *testing.T) string {
	prefix, within, found := strings.Cut(hadooptest.SparkHome(t), "/lib/python3")
	if !found {
		return prefix
	}
	open := filepath.Join(Sandbox(t), "spark")
	if exec.Command("cp", "-al", prefix, open).Run() != nil { // it is on another file system
		Must(t, cmp.Or(os.RemoveAll(open), exec.Command("cp", "-a", prefix, open).Run()))
	}
	return open + "/lib/python3" + within
}

func TestSparkUnderTheDefaultAccount(t *testing.T) {
	Must(t, cmp.Or(os.Mkdir(stagingDir(t), 0), os.Chmod(stagingDir(t), 0o777)))
	a := StartServers(t, 1, WithHadoop, WithFlags("-allow-path", stagingDir(t)))[0]
	a.AwaitWorker()
	conf := a.HadoopConfig()

	refused := sparkSubmit(t, conf, countJob, withLocalJars(t, "--deploy-mode", "cluster")...)
	awaitSpark(t, refused, refused.Exited)
	Must(t, Contains(refused.Log(), "it runs as nobody, to whom the staging directory", "submit as nobody, or", "-hadoop-user"))

	Must(t, exec.Command("chown", "-R", "nobody", conf, stagingDir(t)).Run())
	asNobody := []string{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", "TMPDIR=" + stagingDir(t), "USER=nobody"}
	job := sparkSubmitBy(t, asNobody, openSparkHome(t), conf, countJob, "--conf", "spark.local.dir="+stagingDir(t))
	Must(t, Contains(sparkSucceeds(t, job), "the count is 1000"))
}

func TestHadoopsContainersShareResourcesThatTheyCannotChange(t *testing.T) {
	t.Parallel()
	archive := WriteFile(t, "lib.tgz", string(TarGzOf(t, map[string]string{"jar": "as it came\n"})))
	info, err := os.Stat(archive)
	Must(t, err)
	a := StartServers(t, 1, WithHadoop, WithFlags("-allow-path", filepath.Dir(archive)))[0]
	a.AwaitWorker()
	entry := func(name, kind string) string {
		return fmt.Sprintf(`{"key": %q, "value": {"resource": "file://%s", "type": %q, "timestamp": %d}}`, name, archive, kind, info.ModTime().UnixMilli())
	}
	resources := fmt.Sprintf(`, "local-resources": {"entry": [%s, %s]}`, entry("lib", "ARCHIVE"), entry("whole", "FILE"))
	const command = `cat lib/jar; stat -c '%n has %h links' lib/jar whole; chmod 666 lib/jar || echo spoiled >> lib/jar || rm -f lib/jar whole && echo done`
	for range 2 {
		id, _ := a.SubmitByREST(command, resources)
		a.AwaitLogs(id, "as it came\nlib/jar has 2 links\nwhole has 2 links\ndone\n", "Operation not permitted", "Permission denied")
	}
}
