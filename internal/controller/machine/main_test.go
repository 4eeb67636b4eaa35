package machine_test

import (
	"testing"

	"github.com/hangar-project/hangar/internal/controller/controllertest"
)

func TestMain(m *testing.M) { controllertest.Main(m) }
