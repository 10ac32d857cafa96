package siteconfig

import (
	"encoding/xml"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc/hadooppb"
)

var servers = []Server{
	{IPC: netip.MustParseAddrPort("10.0.0.1:8032")},
	{IPC: netip.MustParseAddrPort("10.0.0.2:8032"), HTTP: netip.MustParseAddrPort("10.0.0.2:8500")},
}

func TestEveryServerIsListed(t *testing.T) {
	files, err := Site{Servers: servers}.Files()
	testutil.Must(t, err)
	var site struct {
		Properties []property `xml:"property"`
	}
	testutil.Must(t, xml.Unmarshal(files["yarn-site.xml"], &site))
	for _, want := range []property{
		{"yarn.resourcemanager.ha.rm-ids", "server1,server2"},
		{"yarn.resourcemanager.address.server1", "10.0.0.1:8032"},
		{"yarn.resourcemanager.scheduler.address.server2", "10.0.0.2:8032"},
		{"yarn.resourcemanager.webapp.address.server2", "10.0.0.2:8500"},
	} {
		if !slices.Contains(site.Properties, want) {
			t.Errorf("%v is not among %v", want, site.Properties)
		}
	}
	if files[TokenFile] != nil || strings.Contains(string(files["core-site.xml"]), TokenFile) {
		t.Error("a site without a token has a token file")
	}
}

func TestTokenIsPrivateAndForEveryServer(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, TokenFile)
	if filepath.Dir(path) == dir {
		t.Error("Spark would ship the token file to its containers")
	}
	testutil.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testutil.Must(t, os.WriteFile(path, []byte("old"), 0o644))
	testutil.Must(t, Site{Servers: servers, Token: &hadooppb.Token{Password: []byte("secret")}}.Write(dir))
	info, err := os.Stat(path)
	testutil.Must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the token file has the mode %s", info.Mode())
	}
	file, err := os.ReadFile(path)
	testutil.Must(t, err)
	credentials, err := token.DecodeFile(file)
	testutil.Must(t, err)
	if got := credentials.Tokens[0].Token; got.GetService() != "10.0.0.1:8032,10.0.0.2:8032" || string(got.Password) != "secret" {
		t.Errorf("got the token %v", got)
	}
}

func TestUnusableServersAreRefused(t *testing.T) {
	if _, err := (Site{}).Files(); err == nil {
		t.Error("a site without servers has files")
	}
	for _, address := range []string{"0.0.0.0:8032", "[::1]:8032", "10.0.0.1:0"} {
		_, err := Site{Servers: []Server{{IPC: netip.MustParseAddrPort(address)}}}.Files()
		if err == nil || !strings.Contains(err.Error(), address) {
			t.Errorf("%s: got %v, want an error that names it", address, err)
		}
	}
}
