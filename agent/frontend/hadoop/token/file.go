package token

import (
	"bytes"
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
