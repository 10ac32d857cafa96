package token

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// A token file is the magic, a byte for its format, and the credentials.
const (
	fileMagic      = "HDTS"
	formatWritable = 0
	formatProtobuf = 1
	maxFile        = 1 << 20
)

var errTruncated = errors.New("it ends early, or a length in it is wrong")

// Put stores a token under an alias, in place of any that has it.
func Put(credentials *hadooppb.Credentials, alias string, token *hadooppb.Token) {
	for _, entry := range credentials.Tokens {
		if entry.GetAlias() == alias {
			entry.Token = token
			return
		}
	}
	credentials.Tokens = append(credentials.Tokens, &hadooppb.CredentialsKV{Alias: &alias, Token: token})
}

// EncodeFile returns a token file in the older format, which every Hadoop reads.
func EncodeFile(credentials *hadooppb.Credentials) []byte {
	file := append([]byte(fileMagic), formatWritable)
	file = appendCount(file, len(credentials.GetTokens()))
	for _, entry := range credentials.GetTokens() {
		token := entry.GetToken()
		file = appendField(file, entry.GetAlias())
		file = appendField(file, token.GetIdentifier())
		file = appendField(file, token.GetPassword())
		file = appendField(file, token.GetKind())
		file = appendField(file, token.GetService())
	}
	file = appendCount(file, len(credentials.GetSecrets()))
	for _, entry := range credentials.GetSecrets() {
		file = appendField(file, entry.GetAlias())
		file = appendField(file, entry.GetSecret())
	}
	return file
}

// DecodeFile reads a token file of either format. It takes no bytes as no tokens, and
// ignores what follows the credentials, because Spark sends a whole, padded buffer.
func DecodeFile(file []byte) (*hadooppb.Credentials, error) {
	credentials := &hadooppb.Credentials{}
	var err error
	switch body, found := bytes.CutPrefix(file, []byte(fileMagic)); {
	case len(file) == 0:
	case len(file) > maxFile:
		err = fmt.Errorf("it has %d bytes, and the limit is %d", len(file), maxFile)
	case !found || len(body) == 0:
		err = fmt.Errorf("it does not begin with %q and a format", fileMagic)
	case body[0] == formatWritable:
		err = decodeWritable(body[1:], credentials)
	case body[0] == formatProtobuf:
		err = decodeProtobuf(body[1:], credentials)
	default:
		err = fmt.Errorf("its format is %d, and only %d and %d are known", body[0], formatWritable, formatProtobuf)
	}
	if err != nil {
		return nil, fmt.Errorf("read token file: %w", err)
	}
	return credentials, nil
}

func decodeWritable(body []byte, into *hadooppb.Credentials) error {
	r := writableReader{rest: body}
	for n := r.count(); n > 0 && !r.failed; n-- {
		into.Tokens = append(into.Tokens, &hadooppb.CredentialsKV{
			Alias: r.text(),
			Token: &hadooppb.Token{Identifier: r.field(), Password: r.field(), Kind: r.text(), Service: r.text()},
		})
	}
	for n := r.count(); n > 0 && !r.failed; n-- {
		into.Secrets = append(into.Secrets, &hadooppb.CredentialsKV{Alias: r.text(), Secret: r.field()})
	}
	if r.failed {
		return errTruncated
	}
	return nil
}

func decodeProtobuf(body []byte, into *hadooppb.Credentials) error {
	message, n := protowire.ConsumeBytes(body)
	if n < 0 {
		return errTruncated
	}
	return proto.Unmarshal(message, into)
}

// Hadoop writes a number below 128 as one byte. A larger one is big-endian, behind a
// byte that is widthBase less its width. Other first bytes mean negative numbers.
const (
	largestShort = 0x7f
	widthBase    = 0x90
	maxWidth     = 4
)

func appendCount(b []byte, n int) []byte {
	if n <= largestShort {
		return append(b, byte(n))
	}
	digits := bytes.TrimLeft(binary.BigEndian.AppendUint32(nil, uint32(n)), "\x00")
	return append(append(b, byte(widthBase-len(digits))), digits...)
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(appendCount(b, len(field)), field...)
}

// writableReader reads counts and fields. Once it has failed, what it returns means nothing.
type writableReader struct {
	rest   []byte
	failed bool
}

func (r *writableReader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.failed = true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *writableReader) count() (n uint32) {
	first := r.take(1)
	if r.failed {
		return 0
	}
	if first[0] <= largestShort {
		return uint32(first[0])
	}
	width := widthBase - int(first[0])
	if width < 1 || width > maxWidth {
		r.failed = true
		return 0
	}
	for _, digit := range r.take(uint32(width)) {
		n = n<<8 | uint32(digit)
	}
	return n
}

func (r *writableReader) field() []byte { return bytes.Clone(r.take(r.count())) }

func (r *writableReader) text() *string { return new(string(r.field())) }
