! Fortran for --time: a procedure in a module, and one outside.
module grid
contains
  subroutine relax(x)
    real :: x
    x = x / 2 + 1
  end subroutine
end module

subroutine smooth(x)
  real :: x
  x = x * 1.5
end subroutine

program solver
  use grid
  real :: x = 0
  do i = 1, 100
    call relax(x)
    call smooth(x)
  end do
  print *, x
end program
