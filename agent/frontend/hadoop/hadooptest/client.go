// Package hadooptest gives tests a client of Hadoop IPC that will send anything, and
// the real Hadoop that comes with Spark.
package hadooptest

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc/digest"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// Client is one connection, for one goroutine. Writing to it sends raw bytes.
// A refusal is an error whose class ipc.ClassOf gives.
type Client struct {
	net.Conn
	nextID int32
}

// Dial connects until the test ends, and sends nothing yet.
func Dial(t testing.TB, address string) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	testutil.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return &Client{Conn: conn}
}

// Opening returns a connection's first bytes.
func Opening(auth byte) []byte { return append([]byte(ipc.Magic), ipc.Version, 0, auth) }

// Frame returns messages behind a header with the given call ID.
func Frame(callID int32, messages ...proto.Message) []byte {
	header := &hadooppb.RpcRequestHeader{
		RpcKind: hadooppb.RpcKind_RPC_PROTOCOL_BUFFER.Enum(), RpcOp: hadooppb.RpcRequestHeader_RPC_FINAL_PACKET.Enum(),
		CallId: &callID, ClientId: []byte("hadooptest"),
	}
	frame, err := ipc.EncodeFrame(append([]proto.Message{header}, messages...)...)
	if err != nil {
		panic(err)
	}
	return frame
}

// ContextFrame returns the frame that claims a user's name and ends a login.
func ContextFrame(user string) []byte {
	return Frame(ipc.ContextCallID, &hadooppb.IpcConnectionContext{UserInfo: &hadooppb.UserInformation{EffectiveUser: &user}})
}

// CallFrame returns the frame of a call.
func CallFrame[Request, Reply proto.Message](callID int32, method ipc.Method[Request, Reply], request Request) []byte {
	return Frame(callID, &hadooppb.RequestHeader{
		MethodName: &method.Name, DeclaringClassProtocolName: new(string(method.Protocol)),
		ClientProtocolVersion: new(uint64(ipc.ProtocolVersion)),
	}, request)
}

// Claim opens the connection as user, without proof. A refusal comes in place of the first reply.
func (c *Client) Claim(user string) error {
	_, err := c.Write(append(Opening(ipc.AuthNone), ContextFrame(user)...))
	return err
}

// LogIn opens the connection with a token.
func (c *Client) LogIn(token *hadooppb.Token) error {
	nonce, err := c.Negotiate()
	if err != nil {
		return err
	}
	return c.Answer(Exchange(token, nonce))
}

// Negotiate is the first half of LogIn. It returns the server's nonce, if it takes tokens.
func (c *Client) Negotiate() (nonce string, err error) {
	ask := Frame(ipc.SASLCallID, &hadooppb.RpcSasl{State: hadooppb.RpcSasl_NEGOTIATE.Enum()})
	var offer hadooppb.RpcSasl
	if err := c.roundTrip(append(Opening(ipc.AuthSASL), ask...), &offer); err != nil {
		return "", err
	}
	if len(offer.GetAuths()) == 0 {
		return "", errors.New("the server offered no way to log in")
	}
	challenge, err := digest.Parse(string(offer.GetAuths()[0].GetChallenge()))
	return challenge["nonce"], err
}

// Exchange returns what the holder of a token answers to a nonce.
func Exchange(token *hadooppb.Token, nonce string) digest.Exchange {
	encode := base64.StdEncoding.EncodeToString
	return digest.Exchange{
		User: encode(token.GetIdentifier()), Password: encode(token.GetPassword()),
		Realm: "default", URI: "/default", Nonce: nonce, ClientNonce: rand.Text(),
	}
}

// Answer is the second half of LogIn. Given another connection's exchange, it is a replay.
func (c *Client) Answer(e digest.Exchange) error {
	answer := fmt.Appendf(nil, "charset=utf-8,username=%q,realm=%q,nonce=%q,nc=00000001,cnonce=%q,digest-uri=%q,response=%s,qop=auth",
		e.User, e.Realm, e.Nonce, e.ClientNonce, e.URI, e.ClientProof())
	var outcome hadooppb.RpcSasl
	if err := c.roundTrip(Frame(ipc.SASLCallID, &hadooppb.RpcSasl{
		State: hadooppb.RpcSasl_INITIATE.Enum(), Token: answer,
		Auths: []*hadooppb.SaslAuth{{Method: new("TOKEN"), Mechanism: new("DIGEST-MD5")}},
	}), &outcome); err != nil {
		return err
	}
	if string(outcome.GetToken()) != "rspauth="+e.ServerProof() {
		return errors.New("the server did not prove that it knows the password")
	}
	_, err := c.Write(ContextFrame("ignored"))
	return err
}

// Call makes one call, and waits for its reply.
func Call[Request, Reply proto.Message](c *Client, method ipc.Method[Request, Reply], request Request) (Reply, error) {
	reply := method.NewReply()
	c.nextID++
	return reply, c.roundTrip(CallFrame(c.nextID, method, request), reply)
}

func (c *Client) roundTrip(request []byte, reply proto.Message) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	_, err := c.Receive(reply)
	return err
}

// Receive reads the next frame. It returns the header of a refusal too.
func (c *Client) Receive(reply proto.Message) (*hadooppb.RpcResponseHeader, error) {
	var length uint32
	if err := binary.Read(c, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	frame := make(ipc.Frame, length)
	if _, err := io.ReadFull(c, frame); err != nil {
		return nil, err
	}
	header := &hadooppb.RpcResponseHeader{}
	if err := frame.Next(header); err != nil {
		return nil, err
	}
	if header.GetStatus() != hadooppb.RpcResponseHeader_SUCCESS {
		return header, ipc.Class(header.GetExceptionClassName()).Errorf("%s", header.GetErrorMsg())
	}
	return header, frame.Next(reply)
}

// SparkHome returns SPARK_HOME, or the home of the spark-submit on PATH. Without either, the test fails.
func SparkHome(t testing.TB) string {
	t.Helper()
	if home := os.Getenv("SPARK_HOME"); home != "" {
		return home
	}
	submit, err := exec.LookPath("spark-submit")
	if err == nil {
		submit, err = filepath.EvalSymlinks(submit)
	}
	if err != nil {
		t.Fatalf("find Spark: %v; set SPARK_HOME, or run .ci/install", err)
	}
	// The pyspark package keeps its jars among Python's libraries, far from its programs.
	prefix := filepath.Dir(filepath.Dir(submit))
	if homes, _ := filepath.Glob(filepath.Join(prefix, "lib", "python3*", "site-packages", "pyspark")); len(homes) > 0 {
		return homes[0]
	}
	return prefix
}

// Jar returns the one jar of Spark's whose name matches a pattern.
func Jar(t testing.TB, pattern string) string {
	t.Helper()
	pattern = filepath.Join(SparkHome(t), "jars", pattern)
	jars, _ := filepath.Glob(pattern)
	if len(jars) != 1 {
		t.Fatalf("%d files match %s, want 1; set SPARK_HOME to a Spark that comes with Hadoop", len(jars), pattern)
	}
	return jars[0]
}

// Java returns a command that runs a class from Spark's jars, with no configuration but
// confDir and none of the test's environment. It is killed when the test ends.
func Java(t testing.TB, confDir, class string, args ...string) *exec.Cmd {
	t.Helper()
	classPath := confDir + string(filepath.ListSeparator) + filepath.Join(SparkHome(t), "jars", "*")
	// These options make a short-lived JVM start sooner.
	options := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath, class}
	cmd := exec.CommandContext(t.Context(), "java", append(options, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HADOOP_CONF_DIR=" + confDir}
	return cmd
}

// Yarn returns the `yarn` command, as in Yarn(t, dir, "application", "-list"). Spark has
// its classes but not its script, which does no more than choose among them.
func Yarn(t testing.TB, confDir, subject string, args ...string) *exec.Cmd {
	t.Helper()
	const cli = "org.apache.hadoop.yarn.client.cli."
	if class, own := map[string]string{"node": "NodeCLI", "queue": "QueueCLI", "cluster": "ClusterCLI"}[subject]; own {
		return Java(t, confDir, cli+class, args...)
	}
	return Java(t, confDir, cli+"ApplicationCLI", append([]string{subject}, args...)...)
}
