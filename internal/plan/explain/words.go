package explain

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	listed = model.MaxListed
	// maxQuote is the length to which the MCO truncates a node's error.
	maxQuote = 2000
)

// quote masks and truncates another program's message for display.
func quote(message string) string { return safetext.Truncate(mask.Report(message), maxQuote) }

// FormatTime returns a time as explanations give it.
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// since returns " since TIME", or "" for a zero time.
func since(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return " since " + FormatTime(t)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// command formats a shell command, in which each argument stays one word whatever it holds.
func command(format string, args ...string) string {
	words := make([]any, len(args))
	for i, arg := range args {
		// No real name starts with a dash, and a name from an untrusted file must not become a flag, such as --server.
		if strings.HasPrefix(arg, "-") {
			arg = " " + arg
		}
		if !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words[i] = arg
	}
	return fmt.Sprintf(format, words...)
}

func daemonLog(node string) string {
	return command("oc logs -n %[1]s -c machine-config-daemon $(oc get pods -n %[1]s -l "+
		"k8s-app=machine-config-daemon --field-selector %s -o name)",
		mco.Namespace, "spec.nodeName="+node)
}

func controllerLog() string {
	return command("oc logs -n %s deployment/machine-config-controller -c machine-config-controller --tail 200",
		mco.Namespace)
}

func onNode(node, words string) string {
	return command("oc debug -q %s -- chroot /host ", "node/"+node) + words
}

// programs maps well-known field managers to the command or tool that uses them.
var programs = map[string]string{
	"kubectl": "oc apply --server-side", "kubectl-client-side-apply": "oc apply", "kubectl-create": "oc create",
	"kubectl-edit":  "oc edit",
	"kubectl-patch": "oc patch", "kubectl-replace": "oc replace", "kubectl-label": "oc label",
	"kubectl-cordon": "oc adm cordon", "oc": "oc",
	"Mozilla": "the web console", "config-policy-controller": "an ACM policy", "daytwo-gitsync": "daytwo sync",
	"cluster-bootstrap": "the installer",
}

// writer names the tool or carrier that a field manager of an object belongs to.
func writer(obj metav1.Object, manager string) string {
	if d, ok := evidence.DelivererOf(obj, manager); ok {
		return d.String()
	}
	// kubectl cordon and drain set no field manager, so on a Node "kubectl" does not mean server-side apply.
	if _, isNode := obj.(*corev1.Node); isNode && manager == "kubectl" {
		return manager
	}
	if program := programs[manager]; program != "" {
		return program
	}
	return "the field manager " + manager
}

// setBy completes "was paused" with who did it and when.
func setBy(obj metav1.Object, write evidence.Write) string {
	switch {
	case write.Manager == "":
		return ""
	case write.Sole:
		return " by " + writer(obj, write.Manager) + " at " + FormatTime(write.Time)
	}
	return " by " + writer(obj, write.Manager) + ", at " + FormatTime(write.Time) + " or before"
}

// gitHint returns advice to make an edit in Git if a GitOps tool would revert it on the cluster, or else "".
func (q *index) gitHint(kind string, obj metav1.Object) string {
	managers := []string{""}
	for _, write := range q.Evidence.Owners(object.Key(kind, obj.GetNamespace(), obj.GetName()), evidence.Content) {
		managers = append(managers, write.Manager)
	}
	for _, manager := range managers {
		if d, ok := evidence.DelivererOf(obj, manager); ok {
			return fmt.Sprintf(". Do it in Git, or %s may put it back", d)
		}
	}
	return ""
}

// workload is the controller that a user would name for a pod, such as a Deployment in place of its ReplicaSet.
type workload struct{ kind, name string }

func workloadOf(pod *corev1.Pod) workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return workload{}
	}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"]); ok &&
		owner.Kind == "ReplicaSet" {
		return workload{"Deployment", name}
	}
	return workload{owner.Kind, owner.Name}
}

// podName returns such as "pod shop/web-1 (Deployment web)".
func podName(pod *corev1.Pod) string {
	owner := "no controller"
	if w := workloadOf(pod); w.kind != "" {
		owner = w.kind + " " + w.name
	}
	return fmt.Sprintf("pod %s/%s (%s)", pod.Namespace, pod.Name, owner)
}
