package rpc

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/manualtest"
)

// The generated descriptors have no comments, so the reference comes from the .proto files.
var (
	protoPackage = regexp.MustCompile(`(?m)^package (.*);`)
	protoService = regexp.MustCompile(`(?m)((?:^//.*\n)*)^service (\w+) \{\n((?s:.*?))^\}`)
	protoCall    = regexp.MustCompile(`(?m)((?:^ +//.*\n)*)^ +rpc (\w+) ?\((.*?)\) returns \((.*?)\)`)
)

func TestReferenceIsCurrent(t *testing.T) {
	page := manualtest.New("gRPC reference", "Every agent serves these on port 8502, and with a key over TLS on 8501. "+
		"It also serves reflection and the standard health\nservice. A [token](rights.md) goes in the metadata `authorization` or `x-consul-token`. "+
		"The `.proto` files describe each field.\nWhat a game server calls is in [game SDKs](game-sdks.md).\n\n"+
		"```sh\ngrpcurl -plaintext 127.0.0.1:8502 muster.v1.Catalog/ListServices\n```")
	files, err := filepath.Glob("proto/muster/v1/*.proto")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %q, and %v", files, err)
	}
	prose := func(comment string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(comment, "//", "")), " ")
	}
	for _, file := range append(files, "proto/allocation/allocation.proto") {
		text := manualtest.Read(t, "rpc", file)
		for _, service := range protoService.FindAllStringSubmatch(text, -1) {
			page.Paragraph("## %s.%s\n\n%s It is in `rpc/%s`.", protoPackage.FindStringSubmatch(text)[1], service[2], prose(service[1]), filepath.ToSlash(file))
			page.Table("Call", "Takes", "Gives", "Notes")
			calls := protoCall.FindAllStringSubmatch(service[3], -1)
			if declared := strings.Count(service[3], "  rpc "); len(calls) != declared {
				t.Errorf("%s has %d calls, of which %d were understood", service[2], declared, len(calls))
			}
			for _, call := range calls {
				page.Row(manualtest.Code(call[2]), manualtest.Code(call[3]), manualtest.Code(call[4]), prose(call[1]))
			}
		}
	}
	page.Check(t, "grpc-reference.md")
}
