package rollouts_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// approveAtTerminal runs daytwo approve with a terminal as its input, at which the keys have been typed.
func (c cluster) approveAtTerminal(keys string, flags ...string) harness.Result {
	c.t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	harness.Must(c.t, err)
	defer func() { harness.Must(c.t, keyboard.Close()) }()
	harness.Must(c.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	harness.Must(c.t, err)
	_, err = keyboard.WriteString(keys)
	harness.Must(c.t, err)
	args := []string{
		"-c", fmt.Sprintf(`exec "$0" "$@" </dev/pts/%d`, number), harness.Binary(c.t), "approve", string(c.pool),
	}
	return harness.Command{Path: "sh", Args: append(args, flags...), Kubeconfig: c.Kubeconfig}.Run(c.t)
}

func TestApproveAsksAtATerminal(t *testing.T) {
	t.Parallel()
	c := ownPool(t, 1)
	c.guard(c.needsApproval() + ", windows: [" + window(time.Hour, 2*time.Hour) + "]")
	c.write("motd", "hello")
	waiting := c.reaches(v1alpha1.RolloutAwaitingApproval)
	const question, endOfInput = "Approve? [y/N]", "\x04"
	for _, refusal := range []string{"n\n", "\n", endOfInput} {
		result := c.approveAtTerminal(refusal).Expect(t, 1)
		wantText(t, result.Stdout, "/etc/motd", "+hello")
		wantText(t, result.Stderr, question, "nothing was approved", "--target "+waiting.Target)
	}
	wantText(t, c.approveAtTerminal(endOfInput, "--dry-run").Expect(t, 0).Stdout, "(dry run)")
	given := &v1alpha1.RolloutApproval{}
	err := c.Client.Get(t.Context(), client.ObjectKey{Name: c.pool.ApprovalName()}, given)
	if !apierrors.IsNotFound(err) {
		t.Fatalf("it was approved: %+v, %v", given.Spec, err)
	}

	result := c.approveAtTerminal("y\n", "-o", "json").Expect(t, 0)
	if wantText(t, result.Stderr, "+hello", question); !strings.HasPrefix(result.Stdout, "{") {
		t.Errorf("the output is not JSON: %s", result)
	}
	c.reaches(v1alpha1.RolloutAwaitingWindow)
	c.approveAtTerminal(endOfInput, "--target", waiting.Target).Expect(t, 0)
}
