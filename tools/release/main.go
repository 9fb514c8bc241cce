// Command release builds Weir's archives and Debian packages, and their checksums.
//
// It is a module of its own, so that Weir does not depend on nFPM, of which it compiles only the part for Debian.
// One commit and one version of Go give the same bytes.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
)

var (
	checkout  = flag.String("checkout", ".", "the `folder` of Weir's source")
	version   = flag.String("version", "", "such as 1.2.3 (default: the commit's tag, or else 0.0.0 and its time)")
	platforms = flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "OS/ARCH, with commas")
	out       = flag.String("out", "dist", "the `folder` for the results, from the checkout")
	trimPath  = flag.Bool("trimpath", true, "keep this machine's paths out of the binaries; without it, Go's cache of other builds serves")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

type release struct {
	version   string
	date      time.Time // of every file
	checksums bytes.Buffer
}

func run() error {
	if err := os.Chdir(*checkout); err != nil {
		return err
	}
	r, err := newRelease(*version)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "weir-release-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := os.MkdirAll(*out, 0o755); err != nil {
		return err
	}
	for platform := range strings.SplitSeq(*platforms, ",") {
		if err := r.ship(platform, filepath.Join(scratch, "weir")); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	return os.WriteFile(filepath.Join(*out, "SHA256SUMS"), r.checksums.Bytes(), 0o644)
}

func newRelease(version string) (*release, error) {
	git := func(args ...string) string {
		output, _ := exec.Command("git", args...).Output() // a tree may have no tag, or no history
		return strings.TrimSpace(string(output))
	}
	date, err := time.Parse(time.RFC3339, git("log", "-1", "--format=%cI"))
	if err != nil {
		date = time.Now()
	}
	if version == "" {
		if version = git("describe", "--tags", "--exact-match", "--match", "v[0-9]*"); version == "" {
			version = "0.0.0-" + date.UTC().Format("20060102150405")
		}
		if git("status", "--porcelain") != "" {
			version += "+dirty"
		}
	}
	if !regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?(\+[0-9A-Za-z.]+)?$`).MatchString(version) {
		return nil, fmt.Errorf("%q is not a version such as 1.2.3 or 1.2.3-rc.1", version)
	}
	return &release{version: strings.TrimPrefix(version, "v"), date: date}, nil
}

// ship builds the binary for a platform, and packs it.
func (r *release) ship(platform, binary string) error {
	system, arch, ok := strings.Cut(platform, "/")
	if !ok || system == "" || arch == "" {
		return errors.New("a platform is OS/ARCH")
	}
	build := exec.Command("go", "build", fmt.Sprint("-trimpath=", *trimPath), "-ldflags=-s -w -X main.version="+r.version, "-o", binary, "./cmd/weir")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	name := strings.Join([]string{"weir", r.version, system, arch}, "_")
	err := r.write(name+".tar.gz", func(w io.Writer) error { return r.archive(w, name, binary) })
	if err != nil || system != "linux" {
		return err
	}
	return r.write("weir_"+r.version+"_"+arch+".deb", func(w io.Writer) error { return r.debian(w, arch, binary) })
}

func (r *release) write(name string, fill func(io.Writer) error) error {
	var content bytes.Buffer
	if err := fill(&content); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(content.Bytes()), name)
	fmt.Println(filepath.Join(*out, name))
	return os.WriteFile(filepath.Join(*out, name), content.Bytes(), 0o644)
}

// archive puts the binary, the manual, the alert rules and the dashboard in one folder.
func (r *release) archive(w io.Writer, folder, binary string) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	add := func(file, name string, mode int64) error {
		content, err := os.ReadFile(file)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: mode, Size: int64(len(content)), ModTime: r.date})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		return err
	}
	err := add(binary, "weir", 0o755)
	for _, pattern := range []string{"LICENSE", "*.md", "docs/*.*", "deploy/monitoring/*.*"} {
		files, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, file := range files {
			err = errors.Join(err, add(file, file, 0o644))
		}
	}
	return errors.Join(err, archive.Close(), zipped.Close())
}

func (r *release) debian(w io.Writer, arch, binary string) error {
	variables := map[string]string{"VERSION": r.version, "ARCH": arch, "BINARY": binary}
	config, err := nfpm.ParseFileWithEnvMapping("deploy/debian/nfpm.yaml", func(name string) string { return variables[name] })
	if err != nil {
		return err
	}
	config.MTime = r.date
	info, err := config.Get("deb")
	if err != nil {
		return err
	}
	return deb.Default.Package(nfpm.WithDefaults(info), w)
}
