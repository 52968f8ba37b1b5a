(* Prints two lines and dies of SIGKILL. *)
let () =
  List.iter (Printf.printf "line %d\n") [1; 2];
  Unix.kill (Unix.getpid ()) Sys.sigkill
