// Package testca makes a certificate authority for tests and benchmarks on loopback.
package testca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-mq/weir/internal/certs"
)

// An Authority keeps its own certificate, and those that it issues, in a folder.
type Authority struct {
	Path string // of its certificate

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// New makes an authority in a folder that exists.
func New(dir string) (*Authority, error) {
	a := &Authority{Path: filepath.Join(dir, "ca.pem")}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	der, key, err := a.sign(template)
	if err != nil {
		return nil, err
	}
	a.key = key
	a.certificate, err = x509.ParseCertificate(der)
	return a, errors.Join(err, os.WriteFile(a.Path, encode("CERTIFICATE", der), 0o600))
}

// ForServer makes an authority in dir, and has it issue the one certificate that a server needs.
func ForServer(dir string) (certs.Files, certs.Material, error) {
	a, err := New(dir)
	if err != nil {
		return certs.Files{}, certs.Material{}, err
	}
	files, err := a.Issue("broker")
	if err != nil {
		return certs.Files{}, certs.Material{}, err
	}
	material, err := files.Load()
	return files, material, err
}

// Issue writes a key, and a certificate for CN=name,O=Weir, to one file. It is good for a client, and for a
// server on loopback.
func (a *Authority) Issue(name string) (certs.Files, error) {
	der, key, err := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{"Weir"}}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
	if err != nil {
		return certs.Files{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	files := certs.Files{Certificate: filepath.Join(filepath.Dir(a.Path), name+".pem"), Authorities: a.Path}
	return files, errors.Join(err, os.WriteFile(files.Certificate, append(encode("PRIVATE KEY", keyDER), encode("CERTIFICATE", der)...), 0o600))
}

// sign makes a key and its certificate. The authority's own is signed by itself.
func (a *Authority) sign(template *x509.Certificate) (der []byte, key *ecdsa.PrivateKey, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, parentKey := a.certificate, a.key
	if parent == nil {
		parent, parentKey = template, key
	}
	der, err = x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, parentKey)
	return der, key, err
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
