package zktest

import (
	"fmt"

	"github.com/weir-mq/weir/internal/certs"
)

const tlsSettings = `tickTime=2000
serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
secureClientPortAddress=%s
secureClientPort=%d
ssl.keyStore.location=%s
ssl.trustStore.location=%s
`

// StartTLS is Start with a second port, which takes only TLS from clients with a certificate. The key must be in
// the certificate's file, and the files' names must end in .pem.
func StartTLS(dir string, files certs.Files) (s *Server, secureAddr string, err error) {
	addrs, err := freeAddrs("127.0.0.1", 2)
	if err != nil {
		return nil, "", err
	}
	secure := addrs[1]
	s, err = configure(dir, addrs[0], fmt.Sprintf(tlsSettings, secure.IP, secure.Port, files.Certificate, files.Authorities), "-Xmx256m", "-XX:TieredStopAtLevel=1")
	if err != nil {
		return nil, "", err
	}
	return s, secure.String(), s.launch()
}
