package sandbox_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/test/harness"
)

var plainWithOperator = harness.Options{Platform: "none", Operator: true, OperatorReplicas: 2}

func TestOperatorIsSupervised(t *testing.T) {
	sb := harness.Shared(t, plainWithOperator)
	first, second := sb.Replicas[0], sb.Replicas[1]
	pid := first.PID(t)
	if got := strings.TrimSpace(harness.ReadFile(t, filepath.Join(sb.Dir, "operator.pid"))); got != strconv.Itoa(pid) {
		t.Errorf("operator.pid has %s, want %d", got, pid)
	}
	if user := first.User(t); user != harness.User("daytwo", "daytwo") || len(sb.Requests(t, 0).By(user)) == 0 {
		t.Errorf("the audit log has nothing by %s", user)
	}
	if _, found := second.Metrics(t).Sum("go_goroutines"); !found {
		t.Error("the second replica exports no go_goroutines")
	}

	// A death that the sandbox did not cause.
	kill(t, pid)
	harness.Eventually(t, "another process", func() error {
		if now := first.PID(t); now == 0 || now == pid {
			return fmt.Errorf("the pid is %d", now)
		}
		return nil
	})
	first.WaitReady(t)

	pid = first.PID(t)
	if first.Stop(t); first.PID(t) != 0 || alive(pid) {
		t.Error("the replica runs after Stop")
	}
	first.Start(t)
	if code, body := first.Get(t, "health-probe", "/readyz"); code != http.StatusOK {
		t.Errorf("/readyz: %d %s", code, body)
	}
}

func TestAPIServerRestartKeepsDataAndCutsWatches(t *testing.T) {
	sb := harness.Shared(t, plainWithOperator)
	namespace := sb.Namespace(t)
	kept := create(t, sb, &corev1.ConfigMap{ObjectMeta: named(namespace, "kept")})
	events, err := sb.Client.Watch(t.Context(), &corev1.SecretList{})
	harness.Must(t, err)
	defer events.Stop()

	sb.RestartAPIServer(t)
	for event := range events.ResultChan() {
		t.Log("before the watch ended:", event.Type)
	}
	harness.Get(t, sb, kept)
	// The controllers find the new server too.
	pinWorkload(t, sb, "worker-0")
}

func TestLostReplyStillWrites(t *testing.T) {
	sb := harness.Shared(t, plainWithOperator)
	namespace := sb.Namespace(t)
	writer := sb.Account(t, namespace, "writer")
	mark := harness.Now()
	if err := writer.Client.Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: named(namespace, "refused")}); !apierrors.IsForbidden(err) {
		t.Fatalf("writing without a role: %v", err)
	}
	create(t, sb, &rbacv1.RoleBinding{
		ObjectMeta: named(namespace, "writer"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: "writer"}},
	})
	// The administrator's binding is in force as soon as it is created.
	harness.Must(t, writer.Client.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(namespace)))

	stop := sb.LoseReplies(t, 1, 7)
	lost := &corev1.ConfigMap{ObjectMeta: named(namespace, "lost")}
	var answer apierrors.APIStatus
	if err := writer.Client.Create(t.Context(), lost); err == nil || errors.As(err, &answer) {
		t.Errorf("want a broken connection, got %v", err)
	}
	stop()
	harness.Get(t, sb, lost)
	writes := sb.Writes(t, mark, writer.User)
	if len(writes) != 2 || !writes[0].Forbidden || writes[1].Code != http.StatusCreated {
		t.Errorf("want a refusal and a create, got:\n%s", writes)
	}
}
