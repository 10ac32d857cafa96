//go:build root

package unpack_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/content/unpack"
)

func archiveOf(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range headers {
		if err := w.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
	}
	w.Close()
	return &archive
}

// inStack unpacks layers, given from the bottom up, and runs a script in what overlayfs makes of them.
func inStack(t *testing.T, script string, archives ...*bytes.Buffer) string {
	t.Helper()
	var layers []unpack.Unpacked
	dirs := []string{filepath.Join(t.TempDir(), "parents")}
	for _, archive := range slices.Backward(archives) {
		dir := t.TempDir()
		implied, err := unpack.Layer(archive, dir, limit)
		if err != nil {
			t.Fatal(err)
		}
		layers, dirs = append(layers, unpack.Unpacked{Dir: dir, Implied: implied}), append(dirs, dir)
	}
	if err := cmp.Or(unpack.Parents(t.Context(), layers, dirs[0]), os.MkdirAll(dirs[0], 0o755)); err != nil {
		t.Fatal(err)
	}
	output, err := exec.Command("unshare", "-m", "sh", "-ec", `mount -t overlay -o "lowerdir=$0" image "$1"; cd "$1"; `+script,
		strings.Join(dirs, ":"), t.TempDir()).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

func TestLayersStackAsTheImageSpecHasIt(t *testing.T) {
	const files = `find . ! -type d -printf '%P\n' | LC_ALL=C sort`
	for name, tc := range map[string]struct{ lower, upper, want string }{
		"whiteouts":                   {"a,d/a,d/b,e/a", ".wh.a,d/.wh.a,.wh.e", "d/b"},
		"opaque, after its siblings":  {"d/a,d/e/a", "d/e/b,d/.wh..wh..opq", "d/e/b"},
		"a whiteout spares its layer": {"a,b", "a,.wh.a,.wh.b,b", "a b"},
		"removed and made anew":       {"d/a,e/a,f/a", ".wh.d,d/,d/b,.wh.e,e/b,f/b,.wh.f", "d/b e/b f/b"},
		"AUFS's own entries":          {"a", ".wh..wh.aufs,.wh..wh.plnk/,.wh..wh.plnk/1", "a"},
		"beneath links":               {"d/a", "abs -> /d,abs/b,up -> ../../d,up/c,up/.wh.a,hard = abs/b", "abs d/b d/c hard up"},
	} {
		if got := inStack(t, files, tarOf(t, strings.Split(tc.lower, ",")...), tarOf(t, strings.Split(tc.upper, ",")...)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestALayerLeavesAloneTheDirectoriesThatItHasNoEntryFor(t *testing.T) {
	lower := archiveOf(t,
		tar.Header{Name: "tmp/", Mode: 0o1777}, tar.Header{Name: "home/", Mode: 0o711}, tar.Header{Name: "home/app/", Mode: 0o700, Uid: 7, Gid: 8},
		tar.Header{Name: "named/", Mode: 0o700}, tar.Header{Name: "anew/", Mode: 0o700}, tar.Header{Name: "gone/", Mode: 0o700},
		tar.Header{Name: "opaque/", Mode: 0o750}, tar.Header{Name: "opaque/in/", Mode: 0o700})
	middle := tarOf(t, "tmp/a", "home/app/a", "named/a", ".wh.anew", "anew/a", "gone/a", "opaque/.wh..wh..opq", "opaque/in/a")
	upper := archiveOf(t, tar.Header{Name: "tmp/b"}, tar.Header{Name: "named/", Mode: 0o775}, tar.Header{Name: ".wh.gone"})
	got := inStack(t, `find * -type d -printf '%p=%m,%U:%G\n'`, lower, middle, upper)
	if want := "anew=755,0:0 home=711,0:0 home/app=700,7:8 named=775,0:0 opaque=750,0:0 opaque/in=755,0:0 tmp=1777,0:0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLayersKeepPipesTimesAndCapabilities(t *testing.T) {
	then := time.Unix(1000, 0)
	lower := tarOf(t, "device", "d/kept")
	upper := archiveOf(t,
		tar.Header{Name: "d/", ModTime: then, PAXRecords: map[string]string{"SCHILY.xattr.trusted.overlay.opaque": "y"}},
		tar.Header{Name: "d/pipe", Typeflag: tar.TypeFifo, ModTime: then}, tar.Header{Name: "d/link", Typeflag: tar.TypeSymlink, Linkname: "kept", ModTime: then},
		tar.Header{Name: "device", Typeflag: tar.TypeBlock, Devmajor: 8})
	got := inStack(t, `ls . d; stat -c %F,%Y d d/pipe d/link`, lower, upper)
	if want := ".: d d: kept link pipe directory,1000 fifo,1000 symbolic link,1000"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	// It is version 2 of the attribute, with CAP_NET_BIND_SERVICE permitted and effective.
	capability, dir := "\x01\x00\x00\x02\x00\x04"+strings.Repeat("\x00", 14), t.TempDir()
	server := tar.Header{Name: "server", Mode: 0o755, Uid: 7, PAXRecords: map[string]string{"SCHILY.xattr.security.capability": capability}}
	_, err := unpack.Layer(archiveOf(t, server), dir, limit)
	value := make([]byte, len(capability))
	if _, missing := unix.Getxattr(dir+"/server", "security.capability", value); cmp.Or(err, missing) != nil || string(value) != capability {
		t.Errorf("got the capability %q: %v, %v", value, err, missing)
	}
}
