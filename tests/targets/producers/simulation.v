// Prints two lines, then opens the FIFO `gate` and waits on it to be killed.
module producer;
    integer gate;
    initial begin
        $display("line 1");
        $display("line 2");
        gate = $fopen("gate", "r");
        gate = $fgetc(gate);
    end
endmodule
