! Waits for input that never comes.
module solver
contains
  subroutine load(steps)
    integer :: steps
    read (*, *) steps ! load
  end subroutine
end module

program hangs
  use solver
  integer :: steps
  call load(steps)
  print *, steps
end program
