//go:build soak

package machine

import (
	"cmp"
	"flag"
	"fmt"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

var (
	otherPackage = flag.String("package", "./e2e/cluster/node", "the `package` that TestAnotherPackageInAMachine runs")
	otherTests   = flag.String("tests", "^TestImagesRunUnderEachRuntime$", "a `regexp` that picks its tests")
)

// The machine has only the programs that disk.sh lists, so a test that needs Go or a peer cannot run there.
func TestAnotherPackageInAMachine(t *testing.T) {
	m := NewNetwork(t).Add("tester", "10.0.0.1")
	m.MemoryMiB = 4096
	files := OpenDir(t, Sandbox(t), "files")
	BuildIn(t, ModuleRoot, "go", "test", "-c", "-tags", "root", "-ldflags=-s -w", "-o", files+"/tests", *otherPackage)
	BuildIn(t, ModuleRoot, "sh", "-c", `git ls-files -z --cached --others --exclude-standard | tar -cf "$0/tree.tar" --null --ignore-failed-read -T -`, files)
	Boot(m)
	m.Upload("/srv", MusterBinary, files+"/tests", files+"/tree.tar")

	// Only in the root cgroup can several agents each have limited children.
	tests := m.Background(fmt.Sprintf(`tar -xf /srv/tree.tar -C /srv; cd /srv/%s; echo $$ >/sys/fs/cgroup/cgroup.procs
		%s=/srv /srv/tests -test.v -test.parallel 1 -test.run '%s' 2>&1`, *otherPackage, BuiltTreeVariable, *otherTests))
	<-tests.Done
	t.Log(tests.Output())
	Must(t, cmp.Or(Equal(tests.Wait().Code, 0), Contains(tests.Output(), "--- PASS")))
}
