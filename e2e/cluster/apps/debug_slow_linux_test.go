//go:build slow

package apps

import (
	"cmp"
	"os"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestCopyFromAndToAContainer(t *testing.T) {
	t.Parallel()
	a, local := StartServers(t, 1, WithFlags("-work"))[0], OpenDir(t, Sandbox(t), "local")
	a.Muster("apply", WriteWorkload(t, "fleet \"web\" {\nvolume \"data\" { path = \"data\" }\n%s}", shell("ln -s /etc out"+idle)))
	c, large := a.AwaitReady("web", 1)[0], strings.Repeat("large ", 200_000)
	Must(t, cmp.Or(
		os.MkdirAll(local+"/maps/deep", 0o755), os.WriteFile(local+"/maps/deep/a b", []byte(large), 0o600), os.Symlink("deep/a b", local+"/maps/link"),
		os.WriteFile(local+"/run", []byte("#!/bin/sh\necho runs\n"), 0o700),
	))
	a.Muster("cp", local+"/maps", "web:data")
	a.Muster("cp", local+"/run", "web:renamed")
	Must(t, Equal(a.Muster("exec", "web", "--", "sh", "-c", "./renamed; wc -c <data/maps/link"), "runs\n1200000\n"))
	Must(t, Contains(a.Refuses("cp", "web:out/passwd", local), "outside the container's home"))
	Must(t, Contains(a.Refuses("cp", local+"/run", "web:out/"), "outside the container's home"))
	Must(t, Contains(a.Refuses("cp", "web:nothing", local), "there is no nothing in the container"))
	Must(t, Contains(a.Refuses("cp", local+"/run", "web:no/where"), "there is no directory no "))

	a.Muster("stop", "web")
	a.Muster("cp", c.ID+":", local+"/home")
	Must(t, cmp.Or(Equal(ReadText(local+"/home/data/maps/link"), large), Equal(ReadText(local+"/home/renamed"), ReadText(local+"/run"))))
	Must(t, Contains(a.Refuses("cp", local+"/run", "web:late"), "only its volumes take files"))
	a.Muster("cp", local+"/run", "web:data/mended")
	a.Muster("restart", "-wait", "web")
	Must(t, Equal(a.Muster("exec", "web", "--", "data/mended"), "runs\n"))
}
