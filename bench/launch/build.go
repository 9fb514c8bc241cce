package launch

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// Build compiles weir into the file binary, from the checkout that holds the working directory. The flags
// are those of go build. Unless one is -race, which needs cgo, the binary is static like a released one.
func Build(binary string, flags ...string) error {
	cgo := "CGO_ENABLED=0"
	if slices.Contains(flags, "-race") {
		cgo = "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"github.com/weir-mq/weir/cmd/weir"})...)
	cmd.Env = append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}
