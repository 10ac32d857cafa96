// Package siteconfig makes the HADOOP_CONF_DIR with which Hadoop's clients find a
// cluster.
package siteconfig

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// TokenFile is where the token goes in the directory. Spark ships every file at the top to its containers.
const TokenFile = "private/muster.token"

// Server is where one server listens. Addresses are numeric because a client picks
// its token by the address that it dials.
type Server struct {
	// IPC serves the client and master protocols.
	IPC netip.AddrPort
	// HTTP serves the REST API. Spark's master fails without it, though it never dials it.
	HTTP netip.AddrPort
}

// Site is what a client needs to know.
type Site struct {
	// Servers are tried in this order.
	Servers []Server
	// Token is the user's delegation token, if one is needed. Its service is ignored.
	Token *hadooppb.Token
}

// Service returns what a token's service must be for clients to offer it to all the servers.
func Service(servers []Server) string {
	addresses := make([]string, len(servers))
	for i, server := range servers {
		addresses[i] = server.IPC.String()
	}
	return strings.Join(addresses, ",")
}

// Files returns the directory's files by name.
func (s Site) Files() (map[string][]byte, error) {
	if len(s.Servers) == 0 {
		return nil, errors.New("no server serves Hadoop's protocols; start the servers with -hadoop")
	}
	for _, server := range s.Servers {
		if ip := server.IPC.Addr(); !ip.Is4() || ip.IsUnspecified() || server.IPC.Port() == 0 {
			return nil, fmt.Errorf("a Hadoop client cannot dial %s; advertise an IPv4 address and a port", server.IPC)
		}
	}
	files := map[string][]byte{"core-site.xml": encode(s.core()), "yarn-site.xml": encode(s.yarn())}
	if s.Token != nil {
		service := Service(s.Servers)
		var credentials hadooppb.Credentials
		token.Put(&credentials, service, &hadooppb.Token{
			Identifier: s.Token.Identifier, Password: s.Token.Password, Kind: s.Token.Kind, Service: &service,
		})
		files[TokenFile] = token.EncodeFile(&credentials)
	}
	return files, nil
}

// Write puts the site's files into dir.
func (s Site) Write(dir string) error {
	files, err := s.Files()
	if err != nil {
		return err
	}
	return Write(dir, files)
}

// Write puts files into dir for their owner alone, and leaves other files as they are.
func Write(dir string, files map[string][]byte) error {
	for name, content := range files {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the file %q would lie outside %s", name, dir)
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := atomicfile.WriteFile(path, content); err != nil {
			return err
		}
	}
	return nil
}

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

func (s Site) core() []property {
	properties := []property{
		{"fs.defaultFS", "file:///"},
		// A dead machine would otherwise hold a client up for 20 seconds.
		{"ipc.client.connect.timeout", "3000"},
	}
	if s.Token != nil {
		// Spark copies this setting to its containers, where it must not name the user's file.
		properties = append(properties, property{"hadoop.token.files", "${env.HADOOP_CONF_DIR}/" + TokenFile})
	}
	return properties
}

func (s Site) yarn() []property {
	var ids []string
	var addresses []property
	for i, server := range s.Servers {
		id := fmt.Sprint("server", i+1)
		ids = append(ids, id)
		addresses = append(addresses,
			property{"yarn.resourcemanager.address." + id, server.IPC.String()},
			property{"yarn.resourcemanager.scheduler.address." + id, server.IPC.String()})
		if server.HTTP.IsValid() {
			addresses = append(addresses, property{"yarn.resourcemanager.webapp.address." + id, server.HTTP.String()})
		}
	}
	return append([]property{
		// Even a lone server is a standby until it has elected itself.
		{"yarn.resourcemanager.ha.enabled", "true"},
		{"yarn.resourcemanager.ha.rm-ids", strings.Join(ids, ",")},
		// Clients keep trying for Hadoop's usual 15 minutes, but without its pauses of 30 seconds.
		{"yarn.client.failover-sleep-base-ms", "100"},
		{"yarn.client.failover-sleep-max-ms", "1000"},
		{"yarn.client.failover-max-attempts", "900"},
	}, addresses...)
}

func encode(properties []property) []byte {
	document, err := xml.MarshalIndent(struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []property `xml:"property"`
	}{Properties: properties}, "", "  ")
	if err != nil {
		panic(err) // any string can be encoded
	}
	return fmt.Appendf(nil, "%s%s\n", xml.Header, document)
}
