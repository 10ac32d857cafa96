//go:build interop

package ipc_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/siteconfig"
	"github.com/muster-cluster/muster/internal/testutil"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

var descriptorClasses = []string{
	"ipc/protobuf/RpcHeaderProtos", "ipc/protobuf/IpcConnectionContextProtos", "ipc/protobuf/ProtobufRpcEngine2Protos",
	"security/proto/SecurityProtos", "yarn/proto/YarnProtos", "yarn/proto/YarnServiceProtos", "yarn/proto/YarnSecurityTokenProtos",
	"yarn/proto/ApplicationClientProtocol", "yarn/proto/ApplicationMasterProtocol", "yarn/proto/ContainerManagementProtocol",
}

// schema has one line for each member of each message, enum and service, in words
// that leave out only what cannot matter on the wire: packages, case and the suffix "Proto".
type schema map[string][]string

func shortName(name string) string { return strings.TrimSuffix(path.Ext("." + name)[1:], "Proto") }

func (s schema) addFile(file *descriptorpb.FileDescriptorProto) {
	s.add(file.MessageType, file.EnumType)
	for _, service := range file.Service {
		for _, m := range service.Method {
			s[service.GetName()] = append(s[service.GetName()], signature(m.GetName(), shortName(m.GetInputType()), shortName(m.GetOutputType())))
		}
	}
}

func signature(name, request, reply string) string { return name + "(" + request + ") " + reply }

func (s schema) add(messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	for _, message := range messages {
		fields := []string{}
		for _, f := range message.Field {
			fields = append(fields, fmt.Sprintf("%s %s %s %s = %d [default %q, packed %t]", f.GetLabel(), f.GetType(), shortName(f.GetTypeName()),
				strings.ToLower(strings.ReplaceAll(f.GetName(), "_", "")), f.GetNumber(), f.GetDefaultValue(), f.GetOptions().GetPacked()))
		}
		s[shortName(message.GetName())] = fields
		s.add(message.NestedType, message.EnumType)
	}
	for _, enum := range enums {
		// One line for them all: none may be missing, and the first is the default.
		var values []string
		for _, v := range enum.Value {
			values = append(values, fmt.Sprintf("%s = %d", v.GetName(), v.GetNumber()))
		}
		s[shortName(enum.GetName())] = []string{strings.Join(values, ", ")}
	}
}

func ourSchema() schema {
	ours := schema{}
	protoregistry.GlobalFiles.RangeFilesByPackage(pb.File_hadoop_ipc_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		ours.addFile(protodesc.ToFileDescriptorProto(file))
		return true
	})
	delete(ours, "Seal") // muster's own
	ipc.EachMethod(func(protocol ipc.Protocol, name string, request, reply protoreflect.Name) {
		service := strings.TrimSuffix(shortName(string(protocol)), "PB") + "Service"
		ours[service] = append(ours[service], signature(name, string(request), string(reply)))
	})
	return ours
}

func TestSchemaMatchesHadoopsJars(t *testing.T) {
	jar, err := zip.OpenReader(hadooptest.Jar(t, "hadoop-client-api-*.jar"))
	testutil.Must(t, err)
	defer jar.Close()
	theirs, checked := schema{}, 0
	for _, class := range descriptorClasses {
		theirs.addFile(readDescriptor(t, jar, "org/apache/hadoop/"+class))
	}
	for name, members := range ourSchema() {
		if theirs[name] == nil {
			t.Errorf("Hadoop has no %s", name)
		}
		for _, member := range members {
			if checked++; !slices.Contains(theirs[name], member) {
				t.Errorf("%s has\n\t%s\nbut Hadoop's has only\n\t%s", name, member, strings.Join(theirs[name], "\n\t"))
			}
		}
		for _, member := range theirs[name] {
			if (strings.HasPrefix(member, "LABEL_REQUIRED") || strings.HasSuffix(name, "ProtocolService")) && !slices.Contains(members, member) {
				t.Errorf("%s lacks %s", name, member)
			}
		}
	}
	t.Logf("checked %d fields, enums and methods", checked)

	for _, name := range []ipc.Class{
		ipc.Class(ipc.ClientProtocol), ipc.Class(ipc.MasterProtocol), ipc.Class(ipc.ContainerProtocol),
		ipc.Standby, ipc.Retriable, ipc.NodeNotReady, ipc.MasterNotRegistered, ipc.AttemptNotFound, ipc.ApplicationNotFound,
		ipc.ContainerNotFound, ipc.InvalidContainer, ipc.InvalidMasterRequest, ipc.InvalidResourceRequest, ipc.AccessDenied,
		ipc.FeatureNotEnabled, ipc.InvalidAuxService, ipc.InvalidToken, ipc.Failure, ipc.NoSuchProtocol, ipc.NoSuchMethod, ipc.VersionMismatch, ipc.Malformed,
	} {
		if _, err := fs.Stat(jar, strings.ReplaceAll(string(name), ".", "/")+".class"); err != nil {
			t.Errorf("Hadoop has no class %s", name)
		}
	}
}

// readDescriptor returns the .proto file from which a Java class was generated. The
// class holds it as consecutive string constants, one character to a byte.
func readDescriptor(t *testing.T, jar fs.FS, class string) *descriptorpb.FileDescriptorProto {
	const fullPiece = 16000
	firstPiece := regexp.MustCompile(`(?s)^\n.\w+\.proto\x12`)
	content, err := fs.ReadFile(jar, class+".class")
	testutil.Must(t, err)
	var encoded []byte
	for _, constant := range stringConstants(content) {
		piece := latin1(constant)
		if encoded == nil && !firstPiece.Match(piece) {
			continue
		}
		if encoded = append(encoded, piece...); len(piece) < fullPiece {
			break
		}
	}
	file := &descriptorpb.FileDescriptorProto{}
	if err := proto.Unmarshal(encoded, file); err != nil || file.Name == nil {
		t.Fatalf("%s holds no descriptor (error: %v)", class, err)
	}
	return file
}

// stringConstants walks a class's constant pool, as section 4.4 of the JVM's specification lays it out.
func stringConstants(class []byte) (constants [][]byte) {
	const tagText, tagLong, tagDouble = 1, 5, 6
	sizes := map[byte]int{3: 4, 4: 4, tagLong: 8, tagDouble: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4}
	pool := class[10:]
	for left := int(binary.BigEndian.Uint16(class[8:])) - 1; left > 0; left-- {
		tag, entry := pool[0], pool[1:]
		size := sizes[tag]
		switch tag {
		case tagText:
			size = 2 + int(binary.BigEndian.Uint16(entry))
			constants = append(constants, entry[2:size])
		case tagLong, tagDouble:
			left-- // these count twice
		}
		pool = entry[size:]
	}
	return constants
}

// latin1 decodes Java's variant of UTF-8, which spends two bytes on a zero.
func latin1(text []byte) (decoded []byte) {
	for _, r := range string(bytes.ReplaceAll(text, []byte{0xc0, 0x80}, []byte{0})) {
		decoded = append(decoded, byte(r))
	}
	return decoded
}

func listCallersApplication(_ context.Context, caller ipc.Caller, request *pb.GetApplicationsRequest) (*pb.GetApplicationsResponse, error) {
	return &pb.GetApplicationsResponse{Applications: []*pb.ApplicationReport{{
		ApplicationId: &pb.ApplicationId{ClusterTimestamp: new(int64(1700000000000)), Id: new(int32(7))},
		Name:          new("sum"), User: &caller.User, Queue: new("batch"),
		ApplicationType:        new(strings.Join(request.GetApplicationTypes(), "+")),
		YarnApplicationState:   pb.YarnApplicationState_RUNNING.Enum(),
		FinalApplicationStatus: pb.FinalApplicationStatus_APP_UNDEFINED.Enum(),
		Progress:               new(float32(0.5)),
	}}}, nil
}

func TestYarnCommandFindsTheLeader(t *testing.T) {
	// Such a name makes the identifier too long for a one-byte length in the token file.
	owner := strings.Repeat("owner", 60)
	for name, tc := range map[string]struct {
		token *pb.Token
		user  string
	}{"simple": {nil, "claimed"}, "delegation token": {delegation(t, key, owner, time.Hour), owner}} {
		t.Run(name, func(t *testing.T) {
			var turnedAway atomic.Int32
			standby := config(tc.token == nil)
			standby.Admit = func(context.Context, ipc.Caller) error {
				turnedAway.Add(1)
				return ipc.Standby.Errorf("not the leader")
			}
			// A follower may not know the keys, and then has to say so during the login.
			standby.Identify = func(ctx context.Context, _ []byte) ([]byte, ipc.Caller, error) {
				return nil, ipc.Caller{}, standby.Admit(ctx, ipc.Caller{})
			}
			site := siteconfig.Site{Token: tc.token}
			for _, cfg := range []ipc.Config{standby, config(tc.token == nil)} {
				server := ipc.NewServer(cfg)
				ipc.Handle(server, ipc.GetApplications, listCallersApplication)
				site.Servers = append(site.Servers, siteconfig.Server{IPC: netip.MustParseAddrPort(serveTCP(t, server))})
			}
			dir := t.TempDir()
			testutil.Must(t, site.Write(dir))

			yarn := hadooptest.Yarn(t, dir, "application", "-list", "-appTypes", "SPARK")
			yarn.Env = append(yarn.Env, "HADOOP_USER_NAME=claimed")
			output, err := yarn.CombinedOutput()
			row := regexp.MustCompile(`application_1700000000000_0007\s+sum\s+SPARK\s+` + tc.user + `\s+batch\s+RUNNING\s+UNDEFINED\s+50%`)
			if err != nil || !row.Match(output) {
				t.Errorf("yarn printed no row like %s (error: %v):\n%s", row, err, output)
			}
			if turnedAway.Load() == 0 {
				t.Error("yarn never asked the standby")
			}
		})
	}
}
