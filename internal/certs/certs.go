// Package certs reads certificates and keys from PEM files, and notices when they are replaced.
package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/weir-mq/weir/internal/textfile"
)

// rereadInterval is how old the files' content may be when a connection gets it.
const rereadInterval = time.Second

// Files names what one side of a connection needs. Any may be empty.
type Files struct {
	Certificate string // with its chain
	Key         string // empty if it is in the certificate's file
	Authorities string // empty trusts the system's
}

// Material is the content of Files.
type Material struct {
	Certificates []tls.Certificate // one or none
	Authorities  *x509.CertPool
}

// Load reads the files.
func (f Files) Load() (m Material, err error) {
	if f.Certificate != "" {
		keyPath := cmp.Or(f.Key, f.Certificate)
		certificate, certificateErr := readPEM(f.Certificate)
		key, keyErr := readPEM(keyPath)
		if err := cmp.Or(certificateErr, keyErr); err != nil {
			return m, err
		}
		if strings.Contains(key, "ENCRYPTED PRIVATE KEY") || strings.Contains(key, "Proc-Type: 4,ENCRYPTED") {
			return m, fmt.Errorf("the key in %s has a password: remove it with openssl pkey, and keep the file private", keyPath)
		}
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return m, fmt.Errorf("the certificate in %s and the key in %s: %w", f.Certificate, keyPath, err)
		}
		m.Certificates = []tls.Certificate{pair}
	}
	if f.Authorities != "" {
		text, err := readPEM(f.Authorities)
		if m.Authorities = x509.NewCertPool(); err == nil && !m.Authorities.AppendCertsFromPEM([]byte(text)) {
			err = fmt.Errorf("%s holds no certificate", f.Authorities)
		}
		return m, err
	}
	return m, nil
}

func readPEM(path string) (string, error) {
	text, err := textfile.Read(path)
	if err == nil && !strings.Contains(text, "-----BEGIN ") {
		err = fmt.Errorf("%s is not a PEM file: convert PKCS#12 with openssl pkcs12 -nodes, and JKS to that with keytool -importkeystore", path)
	}
	return text, err
}

// Client returns the settings for a connection to a server.
func (m Material) Client() *tls.Config {
	return &tls.Config{Certificates: m.Certificates, RootCAs: m.Authorities}
}

// A Source gives the newest material that could be loaded. It is safe for concurrent use.
type Source struct {
	files Files
	log   *slog.Logger

	mu       sync.Mutex
	material Material
	readAt   time.Time
	failing  bool
}

// Watch fails unless the files can be loaded now.
func (f Files) Watch(log *slog.Logger) (*Source, error) {
	material, err := f.Load()
	return &Source{files: f, log: log, material: material, readAt: time.Now()}, err
}

// Current keeps to the last good material while the files are being replaced, or have been spoilt.
func (s *Source) Current() Material {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.readAt) >= rereadInterval {
		material, err := s.files.Load()
		if err == nil {
			s.material = material
		} else if !s.failing {
			s.log.Error("cannot load the certificate files again, so the last good ones stay in use", "error", err)
		}
		s.readAt, s.failing = time.Now(), err != nil
	}
	return s.material
}
