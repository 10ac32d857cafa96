package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/structs"
)

// dialect is one way to write messages as JSON.
type dialect protojson.MarshalOptions

var (
	camelCase  = dialect{EmitUnpopulated: true}
	fieldNames = dialect{EmitUnpopulated: true, UseProtoNames: true}
)

// encode leaves out the spaces that protojson adds at random.
func (d dialect) encode(m proto.Message) ([]byte, error) {
	loose, err := protojson.MarshalOptions(d).Marshal(m)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, loose)
	return compact.Bytes(), err
}

// route serves a unary call whose request is the body.
func route[In any, Out proto.Message](d dialect, call func(context.Context, *In) (Out, error)) http.HandlerFunc {
	return routeWith(d, func(r *http.Request, _ []byte, in *In) (Out, error) { return call(r.Context(), in) })
}

// routeWith is route for a call that needs more of the request. *In is a message, and no body is an empty one.
func routeWith[In any, Out proto.Message](d dialect, call func(r *http.Request, body []byte, in *In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in := new(In)
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if err == nil && len(bytes.TrimSpace(body)) > 0 {
			err = decode(body, any(in).(proto.Message))
		}
		if err != nil {
			writeError(w, structs.Errorf(structs.Invalid, "the body must be the call's JSON object, in at most %d bytes: %v", maxRequestBytes, err))
			return
		}
		out, err := call(r, body, in)
		if err == nil {
			body, err = d.encode(out)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, body)
	}
}

// decode refuses an unknown field or name, unless the call has no fields: SDKs send all sorts for those.
func decode(body []byte, into proto.Message) error {
	err := protojson.UnmarshalOptions{DiscardUnknown: into.ProtoReflect().Descriptor().Fields().Len() == 0}.Unmarshal(body, into)
	if _, allocation := into.(*agonesalloc.AllocationRequest); allocation && err != nil {
		return explainAllocation(body, err)
	}
	return err
}

func writeError(w http.ResponseWriter, err error) {
	f := failureOf(err)
	body, _ := camelCase.encode(status.New(f.code, strings.ToValidUTF8(err.Error(), "?")).Proto()) // only bad UTF-8 could fail
	writeJSON(w, f.status, body)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller has gone
}

// watchRoute sends each value as a line of a chunked body, or as a message if the caller asks for a WebSocket.
func watchRoute[Out proto.Message](d dialect, view func(*structs.GameServer) Out) http.HandlerFunc {
	stream := func(ctx context.Context, send func(result string) error) {
		_ = watch(ctx, func(g *structs.GameServer) error { // it ends when the caller or the endpoint does
			value, err := d.encode(view(g))
			if err != nil {
				return err
			}
			return send(`{"result":` + string(value) + `}`)
		})
	}
	// Agones' Unreal plugin sends a key that is not base64. coder/websocket refuses that, and x/net does not.
	socket := websocket.Server{Handler: func(ws *websocket.Conn) {
		ctx, cancel := context.WithCancel(ws.Request().Context())
		go func() {
			defer cancel()
			_, _ = io.Copy(io.Discard, ws) // reading answers pings, and ends when either side closes
		}()
		stream(ctx, func(result string) error { return websocket.Message.Send(ws, result) })
	}}
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			socket.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		stream(r.Context(), func(result string) error {
			if _, err := io.WriteString(w, result+"\n"); err != nil {
				return err
			}
			return http.NewResponseController(w).Flush()
		})
	}
}

// refuseWebPages keeps a page in a developer's browser from writing to a game, or watching it.
func refuseWebPages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" && !isOwnMachine(origin) {
			writeError(w, structs.Errorf(structs.Denied, "a page of %q may not call a game's SDK; send no Origin", origin))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isOwnMachine also takes an origin with no scheme, which WebSocket libraries may send.
func isOwnMachine(origin string) bool {
	if _, host, hasScheme := strings.Cut(origin, "://"); hasScheme {
		origin = host
	}
	name := (&url.URL{Host: origin}).Hostname()
	address, _ := netip.ParseAddr(name) // a name is not a loopback address
	return name == "localhost" || address.IsLoopback()
}
