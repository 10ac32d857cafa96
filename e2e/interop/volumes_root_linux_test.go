//go:build root

package interop

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// onOwnDisk lets a test fill a node's disk, which is the parent of its data directory.
func onOwnDisk(a *Agent) {
	image := filepath.Join(Sandbox(a.T), a.Name+".img")
	Invocation{Binary: "mke2fs"}.OK(a.T, "-q", "-t", "ext4", "-m", "0", image, "500M")
	a.DataDir, a.Flags = MountFor(a.T, "-o", "loop", image)+"/data", append(a.Flags, "-min-free-disk=1MiB")
}

func TestPostgresOnAVolumeKeepsEveryAcknowledgedInsert(t *testing.T) {
	t.Parallel()
	built, bin := postgresImage(t)
	image, keys := publish(t, built), WithKeys(Keygen(t))
	servers := StartServers(t, 3, keys, WithoutWork)
	source, target := StartClient(t, servers, keys, onOwnDisk), StartClient(t, servers, keys, onOwnDisk)
	via := StartClient(t, servers, keys, WithoutWork)
	apply := func(version string) {
		via.Muster("apply", WriteWorkload(t, `fleet "db" {
			%s
			env            = { POSTGRES_PASSWORD = "secret", VERSION = %q }
			shutdown_delay = "1s"
			volume "data" { path = %q }
			port "pg" { to = 5432 }
			check "up" { command = ["pg_isready", "-h", "127.0.0.1"] }
			update { min_uptime = "0s" }
		}`, image, version, postgresData))
	}
	apply("1")
	in := StartInserter(t, Invocation{Binary: bin + "/psql"}, "postgres", via)
	if in.Audit("the start").Node != source.Name {
		source, target = target, source
	}
	apply("2")
	Must(t, Equal(in.Audit("an update").Node, source.Name))

	awaitMove := func(parts ...string) {
		t.Helper()
		Eventually(t, "the move", func() error { return Contains(via.Try("why", "db").String(), parts...) })
	}
	// drain empties the source in spite of a fault, and has the two nodes change places.
	drain := func(name string, fault func()) {
		t.Helper()
		via.Muster("drain", "-detach", source.Name)
		fault()
		Eventually(t, "the old copy to go", func() error {
			copies, err := filepath.Glob(source.DataDir + "/work/volumes/db.*")
			return cmp.Or(err, Equal(copies, nil))
		})
		Must(t, Equal(in.Audit(name).Node, target.Name))
		via.Muster("drain", "-cancel", source.Name)
		source, target = target, source
	}
	drain("a drain", func() {})

	// A paused target holds the move at that stage.
	stages := map[string]func(){
		"while it copies": func() {
			Eventually(t, "a part of the copy", func() error {
				begun, err := filepath.Glob(target.DataDir + "/work/volumes/db.*/data/*/base")
				return cmp.Or(err, Equal(len(begun), 1))
			})
			target.Pause()
		},
		"with the database stopped": func() {
			awaitMove("to end")
			target.Pause()
			awaitMove("copying the rest")
		},
	}
	for stage, reach := range stages {
		for _, role := range []string{"source", "target", "leader"} {
			drain("the death of the "+role+" "+stage, func() {
				victim := map[string]*Agent{"source": source, "target": target, "leader": LeaderOf(t, servers...)}[role]
				reach()
				if victim.Kill(); victim != target {
					target.Resume()
				}
				victim.Start()
			})
		}
	}

	drain("a full disk", func() {
		stages["with the database stopped"]()
		Must(t, os.WriteFile(onlyCopy(t, source)+"/late", make([]byte, 8<<20), 0o600))
		FillUp(t, filepath.Dir(target.DataDir))
		target.Resume()
		Must(t, Equal(in.Audit("a move that failed").Node, source.Name))
		awaitMove("the move to node " + target.Name + " failed")
		MakeRoom(t, filepath.Dir(target.DataDir))
	})
}

func onlyCopy(t *testing.T, node *Agent) (dir string) {
	dirs, err := filepath.Glob(node.DataDir + "/work/volumes/db.*/data/*")
	Must(t, cmp.Or(err, Equal(len(dirs), 1)))
	return dirs[0]
}

// shopImages stand in for those of examples/shop. bin has Postgres's programs.
func shopImages(t *testing.T) (_ map[string]v1.Image, bin string) {
	postgres, bin := postgresImage(t)
	busybox := ProgramsLayer(t, "busybox")
	busybox["bin/httpd"] = busybox["bin/busybox"]
	return map[string]v1.Image{"postgres:17": postgres, "nginx:1.29": nginxImage(t), "busybox:1.37": Configured(t, ShellImage(t, busybox), v1.Config{})}, bin
}

// The tutorial's agent is given a mirror behind the reader's back.
func TestTutorialOfTheShop(t *testing.T) {
	t.Parallel()
	images, _ := shopImages(t)
	host := NewLAN(t).AddHost("10.0.0.1")
	mirror, bin := serveImages(t, host, images), OpenDir(t, Sandbox(t), "bin")
	Must(t, os.WriteFile(bin+"/muster", fmt.Appendf(nil, "#!/bin/sh\n[ $1 != agent ] || set -- \"$@\" -registry-mirror docker.io=%s\nexec %s \"$@\"\n", mirror, MusterBinary), 0o755))
	NewReader(t, host.Prefix(), "PATH="+PathWith(bin)).Follow("tutorial-shop.md")
}
