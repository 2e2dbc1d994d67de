// The process that hosts a plugin. The supervisor starts it with the plugin's path.
#include <warpsift/worker.h>

int main(int argc, char** argv) {
  warpsift_worker_start();
  return argc == 2 ? warpsift_worker_serve_plugin(argv[1], nullptr) : 2;
}
