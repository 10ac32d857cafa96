//go:build root

package batch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// The stand-ins have the numbers of /dev/loop-control, which a container's cgroup keeps closed unless it is allowed.
func TestAnImageGetsOnlyItsOwnDevices(t *testing.T) {
	t.Parallel()
	archive, dir := ArchiveOf(t, ShellImage(t)), OpenDir(t, Sandbox(t), "devices")
	spec := fmt.Appendf(nil, `cdiVersion: 0.5.0
kind: example.com/gpu
containerEdits:
  env: [DRIVER=stand-in]
  mounts: [{hostPath: %s, containerPath: /lib/driver, options: [ro, bind]}]
  hooks: [{hookName: createRuntime, path: /usr/bin/touch, args: [touch, %s/hooked]}]
devices:
`, WriteFile(t, "driver", "the driver\n"), dir)
	for _, id := range []string{"3", "4"} {
		Must(t, cmp.Or(unix.Mknod(dir+"/"+id, unix.S_IFCHR, int(unix.Mkdev(10, 237))), os.Chmod(dir+"/"+id, 0o666)))
		spec = fmt.Appendf(spec, "- {name: %q, containerEdits: {deviceNodes: [{path: /dev/gpu%[1]s, hostPath: %s/%[1]s}]}}\n", id, dir)
	}
	specs := filepath.Dir(WriteFile(t, "gpu.yaml", string(spec)))
	runtimes := []string{"runc", "crun"}
	if strings.TrimSpace(ReadText("/sys/fs/cgroup/unified/cgroup.controllers")) != "" {
		runtimes = runtimes[:1] // crun refuses a machine that has controllers in both versions of cgroups
	}
	for _, runtime := range runtimes {
		a := StartImageNode(t, "-allow-path", archive, "-cdi-dir", specs, "-device", "gpu:3,4,5", "-oci-runtime", runtime)
		run := func(gpus int, script string) []string {
			return []string{"run", "-image", "file://" + archive, "-resource", fmt.Sprint("gpu=", gpus), "--", script}
		}
		const look = `echo /dev/gpu* $CUDA_VISIBLE_DEVICES $MUSTER_DEVICES_GPU $DRIVER; cat /lib/driver; for d in /dev/gpu*; do exec 3<>$d; done`
		Must(t, Equal(a.Muster("run", "-image", "file://"+archive, "--", "echo /dev/gpu* $DRIVER"), "/dev/gpu*\n"))
		Must(t, Equal(a.Muster(run(2, look)...), "/dev/gpu3 /dev/gpu4 0,1 3,4 stand-in\nthe driver\n"))
		Must(t, os.Remove(dir+"/hooked"))
		Must(t, Contains(a.Refuses(run(3, look)...), "no CDI spec in "+specs+" has gpu 5"))

		a.AwaitReady(strings.TrimSpace(a.Muster("run", "-detach", "-resource", "gpu=1", "--", "sleep", "600")), 1)
		Must(t, Equal(a.Muster(run(1, look)...), "/dev/gpu4 0 4 stand-in\nthe driver\n"))
	}
}
