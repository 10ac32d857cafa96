// Package keys derives all of a cluster's cryptography from its key files.
//
// A generation is one random secret, which only server.key holds. Everything else
// follows from it, and nothing leads back:
//
//	server secret ─┬─ server authority   signs servers' certificates and gossip tags
//	               ├─ HTTPS authority    signs the certificates that ca.pem verifies
//	               ├─ admin token
//	               └─ node secret ─┬─ node authority   signs nodes' certificates
//	                               └─ gossip key
//
// node.key holds the node secret and the public half of the server authority. So
// any node can sign itself a certificate in any name: the caller must check a
// Peer's key against the name's enrolment before it believes the name.
package keys
